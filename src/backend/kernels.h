#pragma once

#include <cstdint>

#include "spec/number_format.h"

// The jobs of the fused kernels, over raw pointers. The CPU's kernels are compiled once for each instruction set, and a
// call runs on the calling thread. All arithmetic is float32, whatever the storage. Whatever is marked "optional" may
// be null.
//
// The per-instruction-set sources include this header, so it holds plain data only: an inline function here could be
// linked in its AVX-512 form into code that any processor runs.
namespace nmt::kernels {

enum class Activation : uint8_t { kIdentity, kRelu, kGelu, kSwish, kGeluTanh };

// The tanh approximation of GELU is x * sigmoid(kGeluLinear * x + kGeluCubic * x^3).
constexpr float kGeluLinear = 1.59576912F;
constexpr float kGeluCubic = 0.044715F * kGeluLinear;

enum class Type : uint8_t { kFloat32, kFloat16, kBfloat16 };

// Row-major. The stride counts elements.
struct Matrix {
  void* data;
  int64_t stride;
  Type type;
};

// With h the 32-bit hash below, element (row, column) is kept when
//   h(h(h(key_low + token_offset + row) ^ key_high) + column) >> 8  >=  threshold.
// In attention the row is the query, and the column is (head << kHeadShift) + the key's position in its sentence.
struct DropoutMask {
  uint32_t key_low;
  uint32_t key_high;
  uint32_t token_offset;
  uint32_t threshold;  // The rate times 2^24. 0: no dropout.
  float scale;         // For the kept elements.
};

constexpr uint32_t kHeadShift = 20;

// h(x): x ^= x >> 16, x *= first, x ^= x >> 15, x *= second, x ^= x >> 16. The constants are those of "lowbias32".
constexpr uint32_t kHashFirstFactor = 0x7feb352dU;
constexpr uint32_t kHashSecondFactor = 0x846ca68bU;

// output = residual + dropout(activation(input + bias)). The output may be the input or the residual.
struct Activate {
  Matrix input;
  const float* bias;  // Optional.
  Matrix residual;    // Optional.
  Matrix output;
  int64_t rows;
  int64_t width;
  Activation activation;
  DropoutMask dropout;
  uint32_t first_column;  // For the mask, when the matrices are column ranges.
  bool gated;             // Then the input and the bias have `width` more columns, which multiply the activated ones.
};

struct ActivateBackward {
  Matrix output_gradient;
  Matrix saved;           // Gated: the input. Else unused for the identity, and the output for ReLU.
  const float* bias;      // Optional.
  Matrix input_gradient;  // Optional; may be output_gradient.
  float* bias_gradient;   // Optional; added to.
  int64_t rows;
  int64_t width;
  Activation activation;
  DropoutMask dropout;
  bool gated;  // Then all but output_gradient have 2 * width columns, and input_gradient may be `saved`.
};

// Turns each pair of each head's columns, in place.
struct Rotate {
  Matrix vectors;
  const float* table;  // [any, depth], with cosines and sines where a head has its pairs.
  const int32_t* table_rows;
  int64_t rows;
  int64_t heads;
  int64_t depth;
  bool interleaved;
  float sign;  // -1 turns back.
};

// One operand of a GEMM. Its lines are the rows of the left one, or the columns of the right one.
struct Operand {
  Matrix matrix;
  bool lines_are_rows;  // Of `matrix`, as it is stored.
};

// Computes left * right as the input of `finish`, whose rows and width are the GEMM's. Its activation is the
// identity or ReLU.
struct Gemm {
  Operand left;
  Operand right;
  int64_t depth;
  Activate finish;
  float* scratch;             // kGemmScratch floats, aligned to 64 bytes.
  bool sums_in_float16;       // As tensor cores can: the running sum is rounded after every kTensorCoreDepth terms.
  int64_t diagonal;           // A tile is left out if each of its elements has column < row + diagonal.
  const float* packed_right;  // Optional: from pack_whole_right(), for the product that `finish` has some columns of.
};

constexpr int64_t kTensorCoreDepth = 16;
constexpr int64_t kGemmScratch = int64_t{9} << 16;

struct LayerNorm {
  const float* input;
  const float* gamma;
  const float* beta;  // Null for RMSNorm.
  Matrix output;
  int64_t rows;
  int64_t width;
  float epsilon;
};

struct LayerNormBackward {
  const float* input;
  const float* gamma;
  Matrix output_gradient;
  const float* addend;    // Optional: added to the input gradient.
  float* input_gradient;  // May be output_gradient or addend.
  float* gamma_gradient;  // These two are added to. On the CPU, both or neither may be null.
  float* beta_gradient;
  int64_t rows;
  int64_t width;
  float epsilon;
  bool subtracts_mean;
};

// score = scale * query . (key + relative key) + bias. A key's distance is its position less the query's, clipped to
// `farthest` either way; the tables' first rows are those of -farthest.
struct Scoring {
  float scale;
  int64_t farthest;            // 0: there are no tables.
  const float* relative_keys;  // [2 * farthest + 1, depth]. Both or neither may be null.
  const float* relative_values;
  const float* bucket_bias;  // Optional. [any, heads]
  const int32_t* buckets;    // [2 * farthest + 1]
};

// One sentence, all heads.
struct Attention {
  Matrix queries;
  Matrix keys;
  Matrix values;
  int64_t query_count;
  int64_t key_count;
  int64_t heads;
  int64_t depth;
  bool causal;
  DropoutMask dropout;
  Scoring scoring;
  float* scratch;  // 4 * (key_count + kMaxLanes) * (depth + 2 * kMaxLanes) floats.
};

constexpr int64_t kMaxLanes = 16;

struct AttentionGradients {
  Matrix context;
  Matrix queries;
  Matrix keys;
  Matrix values;
  float* relative_keys;  // These three are optional, and added to.
  float* relative_values;
  float* bucket_bias;
};

// Each query, all heads, over chosen rows of a cache whose rows are a key followed by a value.
struct CachedAttention {
  Matrix queries;
  Matrix cache;
  const int32_t* cache_rows;  // [rows, longest]
  const int32_t* counts;      // [rows]
  Matrix context;
  int64_t rows;
  int64_t longest;
  int64_t heads;
  int64_t depth;
  Scoring scoring;  // A query stands at the last of its rows.
  float* scratch;   // kHeadsAtOnce * (longest + kMaxLanes) floats; on the CPU only.
};

constexpr int64_t kHeadsAtOnce = 4;

// The summed, smoothed loss of logits + bias. With a scale, the logits are overwritten by their gradient: zero in the
// columns from `classes` to the stride, and in the rows whose label is negative.
struct CrossEntropy {
  Matrix logits;
  const float* bias;
  const int32_t* labels;
  float* bias_gradient;  // Optional; added to.
  double* loss;          // Added to.
  int64_t rows;
  int64_t classes;
  float smoothing;
  float gradient_scale;  // 0: the loss alone.
  float* scratch;        // `classes` floats on the CPU, and `rows` on a GPU.
};

// The same for two passes over the same labels, always with gradients. See Backend::paired_cross_entropy().
struct PairedCrossEntropy {
  CrossEntropy first;  // Its scratch is twice as large on the CPU, and four times on a GPU.
  Matrix second_logits;
  float consistency;
};

// logits[row, i] = states[row] . table[ids[i]] + bias[ids[i]]
struct ListedLogits {
  Matrix states;
  Matrix table;  // In the states' type.
  const float* bias;
  const int32_t* ids;
  float* logits;  // [rows, count]
  int64_t rows;
  int64_t count;
  int64_t width;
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

// Also zeroes the gradients.
struct AdamStep {
  float* weights;
  float* gradients;
  float* first_moments;
  float* second_moments;
  int64_t count;
  float gradient_scale;
  float beta_1;
  float beta_2;
  float epsilon;
  float step_size;          // The rate over (1 - beta_1^t).
  float second_correction;  // 1 / sqrt(1 - beta_2^t).
  float weight_factor;      // 1, less the decay.
  bool lets_rest;           // See AdamParams.
};

// Of a weight without a gradient, in units of the rate. Below this its momentum has run out.
constexpr float kLeastUpdate = 0.01F;

// Which part of an optimizer's step is taken. Muon makes its directions orthogonal between the last two.
enum class StepPart : uint8_t {
  kAdam,
  kMomentum,  // Moves the first moment on by beta_1, and replaces the gradient by Nesterov's direction.
  kApply,     // The gradient is the update.
};

// Float32 without scales, and else in 8 bits.
struct Moment {
  void* values;
  float* scales;
};

// Flat buffers, of which the weights may be bfloat16 and the moments 8-bit. Those are rounded stochastically, by the
// bits h(h(h(key_low + block) ^ key_high) + place in the block), turned left by kNoiseTurns for each of the three.
struct CompactSegment {
  void* weights;
  float* gradients;
  Moment first;
  Moment second;
  int64_t count;
  uint32_t key_low;
  uint32_t key_high;
  bool is_bfloat16;
};

struct NoiseTurns {
  uint32_t weights = 16;
  uint32_t first = 8;
  uint32_t second = 0;
};
constexpr NoiseTurns kNoiseTurns;

struct CompactStep {
  StepPart part;
  AdamStep step;  // Only its settings.
  CompactSegment segment;
  int64_t first_block;  // Of kMomentBlock numbers.
  int64_t blocks;
};

// output = factor * some rows of a weight matrix, which is contiguous.
struct Widen {
  const void* values;
  const float* scales;  // For kInt8.
  NumberFormat format;
  const float* own_rows;  // Optional: these stand in for the rows from first_own_row on.
  int64_t first_own_row;
  int64_t own_row_count;
  const int32_t* ids;  // Optional. Without them, the rows are those from first_row on.
  int64_t first_row;
  float factor;
  Matrix output;
  int64_t rows;
  int64_t width;
};

// output = first_factor * first + second_factor * second. The output may be either.
struct Combine {
  Matrix first;
  float first_factor;
  Matrix second;
  float second_factor;
  Matrix output;
  int64_t rows;
  int64_t width;
};

struct KernelSet {
  const char* name;
  bool multiplies_bfloat16;  // Natively. Otherwise 16-bit operands are widened as they are read.
  void (*gemm)(const Gemm&);
  int64_t (*pack_whole_right)(const Gemm&, float* packed);  // Returns the floats that it fills, or would with null.
  void (*mirror)(Matrix, int64_t size);  // Fills in what a GEMM left out below the diagonal of a symmetric matrix.
  void (*activate)(const Activate&);
  void (*activate_backward)(const ActivateBackward&);
  void (*rotate)(Rotate);
  void (*layer_norm)(LayerNorm);
  void (*layer_norm_backward)(LayerNormBackward);
  void (*attention)(const Attention&, const Matrix& context);
  void (*attention_backward)(const Attention&, const AttentionGradients&);
  void (*cached_attention)(CachedAttention);
  void (*cross_entropy)(CrossEntropy);
  void (*paired_cross_entropy)(PairedCrossEntropy);
  void (*listed_logits)(ListedLogits);
  void (*top_log_probabilities)(const TopLogProbabilities&);
  void (*adam)(AdamStep);
  void (*compact_step)(CompactStep);
  void (*widen)(Widen);
  double (*sum_of_squares)(const float* values, int64_t count);  // Finite for any finite values.
  void (*combine)(Combine);
};

}  // namespace nmt::kernels
