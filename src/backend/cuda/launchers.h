#pragma once

#include "backend/kernels.h"

// The steps between a GPU's GEMMs, each as one pass over memory. They take the CPU's jobs or extend them, with pointers
// to device memory, and draw the same dropout masks. Each call queues work on a stream and returns.
namespace nmt::kernels::gpu {

using Stream = void*;

constexpr int64_t kMostCachedDepth = 256;
constexpr int64_t kMostNormWidth = 4096;

constexpr bool can_attend(int64_t depth) { return depth % 8 == 0 && depth <= 128; }
constexpr bool can_mask_relu(int64_t width) { return width % 128 == 0; }  // As cuBLASLt wants a mask's rows.

struct ActivateAndMask : Activate {
  uint8_t* relu_mask;  // Optional: see Pointwise.
};

// With a branch, the norm is that of sum = norm.input + dropout(branch + bias).
struct AddAndNorm {
  LayerNorm norm;
  Matrix branch;      // Optional.
  const float* bias;  // Optional.
  DropoutMask dropout;
  float* sum;
};

// The gradient of the norm's input goes on through the dropout, to the branch and its bias.
struct AddAndNormBackward {
  LayerNormBackward norm;
  DropoutMask dropout;
  Matrix branch_gradient;  // Optional.
  float* bias_gradient;    // Optional; added to.
};

// Rotary positions, laid out as in Rotate. Queries and keys are turned as they are read, and stay as they are.
struct TileRotation {
  const float* table;  // Without it there are none.
  const int32_t* table_rows;
  bool interleaved;
};

// All sentences and heads. Every row starts at a multiple of 16 bytes.
struct PackedAttention {
  Matrix queries;
  Matrix keys;
  Matrix values;
  Matrix context;   // Forward writes these two, and backward reads them.
  float* log_sums;  // [query tokens, heads]: of the exponentials of the scores.
  const int32_t* query_offsets;
  const int32_t* key_offsets;
  int32_t sentences;
  int32_t most_tokens;  // Of the two sides.
  int32_t heads;
  int32_t depth;
  bool causal;
  DropoutMask dropout;
  Scoring scoring;
  TileRotation rotation;

  // For backward. The last three are optional, and get the sums of the gradients' rows added to them.
  AttentionGradients gradients;
  float* query_bias_gradient;
  float* key_bias_gradient;
  float* value_bias_gradient;
};

// The `count` likeliest classes of each row of float32 logits + bias, best first.
struct TopClasses {
  Matrix logits;
  const float* bias;
  int32_t* ids;  // These two are [rows, count].
  float* log_probabilities;
  int64_t rows;
  int64_t classes;
  int64_t count;
  const uint64_t* noise_keys;  // Optional, [rows]: see Backend::draw_tokens().
  float temperature;
};

// Backend::advance_beams().
struct AdvanceBeams {
  const int32_t* ids;  // These two are [sentences, candidates].
  const float* log_probabilities;
  const float* last_scores;
  const int32_t* last_prefixes;
  int32_t* parents;  // These five have [sentences, width] rows.
  int32_t* tokens;
  float* scores;
  int32_t* prefixes;
  int32_t* lengths;
  int32_t sentences;
  int32_t candidates;
  int32_t width;
  int32_t in_row;  // The candidates of one hypothesis.
  int32_t last_length;
  int32_t first_word;
  int32_t first_cache_row;
};

// Without gradients, the weights stay as they are, and only their copy and their average follow them.
struct AdamSegment {
  float* weights;
  float* gradients;
  float* first_moments;
  float* second_moments;
  Matrix copy;     // Optional.
  float* average;  // Optional.
  int64_t count;
};

// The device works out the gradients' scale, and whether to skip the step, by ClipOrSkip's rules.
struct Clipping {
  const double* sum_of_squares;
  double unscale;
  double max_norm;
  double largest_norm;
};

struct ClippedAdam {
  AdamStep step;  // Only its settings.
  Clipping clipping;
  float average_share;
};

// Matrices of one size, before and after their directions are made orthogonal.
struct MuonBatch {
  static constexpr int kMostMatrices = 128;  // A kernel's arguments have 4 KiB.

  struct Buffers {
    float* weights;  // With the momentum, optional: see MuonMatrix.
    float* gradients;
    float* momentum;
  };

  Clipping clipping;
  float momentum;
  float smallest_norm;
  float weight_factor;
  float step_size;
  Matrix directions;     // A matrix in each row.
  float* block_squares;  // Scratch, of as many bytes as the directions.
  int64_t count;
  Buffers matrices[kMostMatrices];  // NOLINT(modernize-avoid-c-arrays): std::array is only for the host.
};

void activate(const ActivateAndMask& job, Stream stream);
void activate_backward(const ActivateBackward& job, Stream stream);
void rotate(const Rotate& job, Stream stream);
void add_and_norm(const AddAndNorm& job, Stream stream);
void add_and_norm_backward(const AddAndNormBackward& job, Stream stream);
void attention(const PackedAttention& job, Stream stream);
void attention_backward(const PackedAttention& job, Stream stream);
void cached_attention(const CachedAttention& job, Stream stream);
void cross_entropy(const CrossEntropy& job, Stream stream);
void paired_cross_entropy(const PairedCrossEntropy& pair, Stream stream);
void top_classes(const TopClasses& job, Stream stream);
void advance_beams(const AdvanceBeams& job, Stream stream);
void adam(const ClippedAdam& job, const AdamSegment* segments, int64_t count, Stream stream);
void compact_step(StepPart part, const ClippedAdam& job, const CompactSegment* segments, int64_t count, Stream stream);
void widen(const Widen& job, Stream stream);
void muon_directions(const MuonBatch& job, Stream stream);  // Also moves the momentum on, and zeroes the gradients.
void muon_update(const MuonBatch& job, Stream stream);
void add_squares(const float* values, int64_t count, double* sum, Stream stream);

}  // namespace nmt::kernels::gpu
