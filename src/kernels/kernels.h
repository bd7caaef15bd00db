#pragma once

#include <cstdint>

// Fused CPU loops over raw pointers, compiled once for each instruction set. A call runs on the calling thread.
// Matrices are row-major float32, and contiguous unless a stride is given. A pointer marked "optional" may be null.
//
// The per-instruction-set sources include this header, so it holds plain data only: an inline function here could be
// linked in its AVX-512 form into code that any processor runs.
namespace nmt::kernels {

constexpr float kNormEpsilon = 1e-5F;

enum class Activation : uint8_t { kIdentity, kRelu, kGelu, kSwish };

// With h the 32-bit hash below, element (row, column) is kept when
//   h(h(h(key_low + first_place + row) ^ key_high) + column) >> 8  >=  threshold.
// In attention the row is the query, and the column is (head << kHeadShift) + the key's position in its sentence.
struct DropoutMask {
  uint32_t key_low;
  uint32_t key_high;
  uint32_t first_place;
  uint32_t threshold;  // The rate times 2^24. 0: no dropout.
  float scale;         // For the kept elements.
};

constexpr uint32_t kHeadShift = 20;

// h(x): x ^= x >> 16, x *= first, x ^= x >> 15, x *= second, x ^= x >> 16. The constants are those of "lowbias32".
constexpr uint32_t kHashFirstFactor = 0x7feb352dU;
constexpr uint32_t kHashSecondFactor = 0x846ca68bU;

// output = residual + dropout(activation(input + bias)). The output may be the input.
struct Activate {
  const float* input;
  const float* bias;      // Optional.
  const float* residual;  // Optional.
  float* output;
  int64_t rows;
  int64_t width;
  Activation activation;
  DropoutMask dropout;
};

struct ActivateBackward {
  const float* output_gradient;
  const float* saved;     // Identity: unused. ReLU: the output. Otherwise: the input.
  const float* bias;      // Optional.
  float* input_gradient;  // Optional; may be output_gradient.
  float* bias_gradient;   // Optional; added to.
  int64_t rows;
  int64_t width;
  Activation activation;
  DropoutMask dropout;
};

struct LayerNorm {
  const float* input;
  const float* gamma;
  const float* beta;
  float* output;
  int64_t rows;
  int64_t width;
};

struct LayerNormBackward {
  const float* input;
  const float* gamma;
  const float* output_gradient;
  const float* addend;         // Optional: added to the input gradient.
  float* input_gradient;       // May be output_gradient or addend.
  float* gamma_beta_gradient;  // [2, width], added to.
  int64_t rows;
  int64_t width;
};

// One head of one sentence. Pointers are to the head's first column; gradients have their tensor's stride.
struct AttentionHead {
  const float* queries;
  const float* keys;
  const float* values;
  int64_t query_stride;
  int64_t key_value_stride;
  int64_t context_stride;
  int64_t query_count;
  int64_t key_count;
  int64_t depth;
  uint32_t head;
  bool causal;
  DropoutMask dropout;
  float* scratch;  // 2 * (depth + kAttentionQueryBlock) * (key_count + kMaxLanes) floats.
};

constexpr int64_t kAttentionQueryBlock = 32;
constexpr int64_t kMaxLanes = 16;

struct AttentionGradients {
  const float* context;
  float* queries;
  float* keys;
  float* values;
};

// One query, all heads, over chosen rows of a cache whose rows are a key followed by a value.
struct CachedAttention {
  const float* query;
  const float* cache;
  const int32_t* cache_rows;
  float* context;
  int64_t key_count;
  int64_t heads;
  int64_t depth;
  float* scratch;  // key_count + kMaxLanes floats.
};

// Returns the summed, smoothed loss of logits + bias, and overwrites the logits: with their gradient, if there is a
// scale.
struct CrossEntropy {
  float* logits;
  const float* bias;
  const int32_t* labels;
  float* bias_gradient;  // Optional; added to.
  int64_t rows;
  int64_t classes;
  float smoothing;
  float gradient_scale;  // 0: the loss alone.
};

// The `count` likeliest classes of one row of logits + bias, best first.
struct TopLogProbabilities {
  float* logits;  // Overwritten.
  const float* bias;
  float* log_probabilities;
  int32_t* ids;
  int64_t classes;
  int64_t count;
};

struct AdamFactors {
  float gradient_scale;
  float beta_1;
  float beta_2;
  float epsilon;
  float step_size;          // The rate over (1 - beta_1^t).
  float second_correction;  // 1 / sqrt(1 - beta_2^t).
};

// Also zeroes the gradients.
struct AdamStep {
  float* weights;
  float* gradients;
  float* first_moments;
  float* second_moments;
  int64_t count;
  AdamFactors factors;
};

struct KernelSet {
  const char* name;
  void (*activate)(const Activate&);
  void (*activate_backward)(const ActivateBackward&);
  void (*layer_norm)(const LayerNorm&);
  void (*layer_norm_backward)(const LayerNormBackward&);
  void (*attention)(const AttentionHead&, float* context);
  void (*attention_backward)(const AttentionHead&, const AttentionGradients&);
  void (*cached_attention)(const CachedAttention&);
  double (*cross_entropy)(const CrossEntropy&);
  void (*top_log_probabilities)(const TopLogProbabilities&);
  void (*adam)(const AdamStep&);
  double (*sum_of_squares)(const float* values, int64_t count);
  // output = addend + scale * input. The output may be the addend.
  void (*add_scaled)(const float* addend, const float* input, float scale, float* output, int64_t count);
};

}  // namespace nmt::kernels
