#pragma once

#include <cstdint>

// The jobs of the fused kernels, over raw pointers. The CPU's kernels are compiled once for each instruction set, and a
// call runs on the calling thread. All arithmetic is float32, whatever the storage. Whatever is marked "optional" may
// be null.
//
// The per-instruction-set sources include this header, so it holds plain data only: an inline function here could be
// linked in its AVX-512 form into code that any processor runs.
namespace nmt::kernels {

constexpr float kNormEpsilon = 1e-5F;

enum class Activation : uint8_t { kIdentity, kRelu, kGelu, kSwish };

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
};

struct ActivateBackward {
  Matrix output_gradient;
  Matrix saved;           // Identity: unused. ReLU: the output. Otherwise: the input.
  const float* bias;      // Optional.
  Matrix input_gradient;  // Optional; may be output_gradient.
  float* bias_gradient;   // Optional; added to.
  int64_t rows;
  int64_t width;
  Activation activation;
  DropoutMask dropout;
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
  float* scratch;  // kGemmScratch floats, aligned to 64 bytes.
};

constexpr int64_t kGemmScratch = int64_t{9} << 16;

struct LayerNorm {
  const float* input;
  const float* gamma;
  const float* beta;
  Matrix output;
  int64_t rows;
  int64_t width;
};

struct LayerNormBackward {
  const float* input;
  const float* gamma;
  Matrix output_gradient;
  const float* addend;    // Optional: added to the input gradient.
  float* input_gradient;  // May be output_gradient or addend.
  float* gamma_gradient;  // These two are added to. Both or neither may be null.
  float* beta_gradient;
  int64_t rows;
  int64_t width;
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
  float* scratch;  // 4 * (key_count + kMaxLanes) * (depth + 2 * kMaxLanes) floats.
};

constexpr int64_t kMaxLanes = 16;

struct AttentionGradients {
  Matrix context;
  Matrix queries;
  Matrix keys;
  Matrix values;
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
  float* scratch;  // longest + kMaxLanes floats; on the CPU only.
};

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
  float* scratch;        // `classes` floats; on the CPU only.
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
  void (*activate)(const Activate&);
  void (*activate_backward)(const ActivateBackward&);
  void (*layer_norm)(LayerNorm);
  void (*layer_norm_backward)(LayerNormBackward);
  void (*attention)(const Attention&, const Matrix& context);
  void (*attention_backward)(const Attention&, const AttentionGradients&);
  void (*cached_attention)(CachedAttention);
  void (*cross_entropy)(CrossEntropy);
  void (*top_log_probabilities)(const TopLogProbabilities&);
  void (*adam)(AdamStep);
  double (*sum_of_squares)(const float* values, int64_t count);  // Finite for any finite values.
  void (*combine)(Combine);
};

}  // namespace nmt::kernels
