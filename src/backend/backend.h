#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/kernels.h"
#include "runtime/host_transfer.h"

// The operations that the model and the optimizer are made of, each with its backward.
//
// There is no autograd: the model calls the backward ops itself, which lets it add weight gradients straight
// into the flat buffer and free each activation at its last use. Activations are contiguous [tokens, width] unless
// noted, and ids are int32. The residual stream, its gradient, biases and norms' weights are float32; other activations
// may have 16 bits, but sums don't unless the user asks. Parameter gradients are float32 and added to, and an undefined
// one is skipped.
namespace nmt {

using kernels::Activation;
using kernels::StepPart;

// A mask that is a function of the key and of each token's place in its update, so it is never stored.
struct Dropout {
  double rate = 0;
  uint64_t key = 0;
  int64_t token_offset = 0;

  // For a tensor whose first row is `row`.
  kernels::DropoutMask mask(int64_t row = 0) const;
};

// dropout(activation(x + bias))
struct Pointwise {
  Tensor bias;  // Optional.
  Activation activation = Activation::kIdentity;
  Dropout dropout;
  bool gated = false;  // Then x + bias is twice as wide as the output: its first half is activated, times the second.
  Tensor bias_copy;    // Optional, for linear(): the bias in the input's type, as cuBLASLt wants it.

  // Optional, where fuses_relu_backward(): bytes [tokens, width / 8]. Forward sets a bit for each output above zero,
  // the lowest first.
  Tensor relu_mask;
};

struct NormWeights {
  Tensor gamma;
  Tensor beta;  // Without it this is RMSNorm, which subtracts no mean.
  float epsilon = 1e-5F;
};

// Where the gradient of residual + dropout(branch + bias) goes on to. Both tensors are optional.
struct BranchGradient {
  Dropout dropout;
  Tensor values;
  Tensor bias;
};

// Rotary positions: each pair of a head's columns is turned by an angle.
struct Rotation {
  Tensor table;              // Float32 [rows, depth]. Where a head has a pair, a row has its angle's cosine and sine.
  Tensor rows;               // [tokens]
  bool interleaved = false;  // Whether a pair is two neighbours, rather than columns half a head apart.
};

enum class Direction : uint8_t { kForward, kBackward };

// [tokens, width] each; they may be column ranges of wider tensors. Keys and values have the same stride.
struct QueryKeyValue {
  Tensor queries;
  Tensor keys;
  Tensor values;
};

// Where the reference, which pads, keeps its indices from one call to the next. See reference/padding.h.
using PaddingCache = std::shared_ptr<const struct PaddedGroups>;

// Shaw et al. (2018): a vector is added to each key and value, by its clipped distance from the query.
// All are float32 [2 * farthest + 1, depth].
struct RelativePositions {
  Tensor keys;  // Without these there are none.
  Tensor values;
  Tensor key_gradients;
  Tensor value_gradients;
};

// T5's: a number for each head is added to the score, by the bucket of the key's clipped distance from the query.
struct BucketBias {
  Tensor table;    // Float32 [buckets, heads]. Without it there is none.
  Tensor buckets;  // [2 * farthest + 1]
  Tensor table_gradient;
};

// How a query's score for a key is made. It has relative positions or a bias, not both, and only in self-attention.
struct AttentionScoring {
  bool is_scaled = true;
  RelativePositions relative;
  BucketBias bias;

  double scale(int64_t depth) const { return is_scaled ? 1 / std::sqrt(depth) : 1; }
  bool depends_on_distance() const { return relative.keys.defined() || bias.table.defined(); }
  int64_t farthest() const {
    return depends_on_distance() ? (relative.keys.defined() ? relative.keys : bias.buckets).size(0) / 2 : 0;
  }
};

// Sentence i's queries attend to sentence i's keys. No sentence is empty.
struct AttentionLayout {
  std::span<const int32_t> query_offsets;
  std::span<const int32_t> key_offsets;
  int64_t heads = 1;
  bool causal = false;
  Dropout dropout;
  Tensor device_query_offsets;  // The same offsets, for a GPU's kernels.
  Tensor device_key_offsets;
  PaddingCache* padding = nullptr;  // Optional. Only for layouts with these offsets, heads and width.
  AttentionScoring scoring;
  QueryKeyValue bias_gradients;  // Optional, [width] each. Backward adds the rows of the three gradients to them.
};

struct Attended {
  Tensor context;
  std::vector<Tensor> saved;  // Whatever else this backend's backward needs.
};

// The rows of a key/value cache that each query attends to.
struct CacheRows {
  Tensor rows;    // [queries, longest]; valid indices even past a query's count.
  Tensor counts;  // [queries]
};

// The likeliest next tokens of several rows, best first. Both are [rows, count].
struct RankedTokens {
  Tensor ids;
  Tensor log_probabilities;
};

// Each row's own choice of tokens. List i is ids[offsets[i], offsets[i + 1]).
struct TokenLists {
  std::span<const int32_t> ids;
  std::span<const int32_t> offsets;
  std::span<const int32_t> list_of_row;
};

// Sampling's noise. A token's is RandomStream(derive_key(key, id)).gumbel(), with the key of its row.
struct Draws {
  std::span<const uint64_t> keys;
  double temperature = 1;
};

// The hypotheses of one step of beam search. Each sentence has as many, side by side.
struct Hypotheses {
  Tensor parents;  // These three are [rows]. A parent is a row of the step before.
  Tensor tokens;
  Tensor scores;
  CacheRows prefixes;
};

struct BeamOptions {
  int64_t sentences = 0;
  int32_t first_word = 0;       // No hypothesis goes on with a lower id.
  int32_t first_cache_row = 0;  // Of the new hypotheses' tokens.
};

struct LossOptions {
  double smoothing = 0;
  double gradient_scale = 0;  // 0: no gradients.
  double consistency = 0;     // R-Drop's weight (Liang et al., 2021). Above 0, training makes two passes.
  bool may_sample = false;    // Whether an update may score only a sample of the tokens.
};

// Flat. Without gradients and moments, the weights stay as they are, and only the last two follow them.
struct AdamBuffers {
  Tensor weights;
  Tensor gradients;
  Tensor first_moments;
  Tensor second_moments;
  Tensor copy;     // Optional: the weights in 16 bits.
  Tensor average;  // Optional.
};

// Flat, aligned to 16 bytes, and a multiple of 16 long. The weights may be bfloat16, and the moments 8-bit. A part of a
// step ignores what it doesn't need.
struct CompactBuffers {
  Tensor weights;
  Tensor gradients;
  StoredTensor first_moments;
  StoredTensor second_moments;
  uint64_t rounding_key = 0;
};

struct AdamParams {
  int64_t step = 1;  // From 1.
  double learning_rate = 0;
  double beta_1 = 0;
  double beta_2 = 0;
  double epsilon = 0;
  double weight_decay = 0;
  double average_share = 0;  // How far a moving average moves towards the new weights.

  // For a table of which an update uses few rows. A weight without a gradient goes on until its momentum has run out,
  // which then becomes zero. From then on the weight and its second moment stay as they are, and need not be read.
  bool lets_rest = false;

  kernels::AdamStep settings() const;
};

// Float32, contiguous, and of one shape. Without weights and momentum, the gradients are Nesterov's direction, and are
// replaced by the update. The matrices of one call are all of one kind.
struct MuonMatrix {
  Tensor weights;
  Tensor gradients;
  Tensor momentum;
};

struct MuonParams {
  double learning_rate = 0;
  double momentum = 0;
  double weight_decay = 0;
  at::ScalarType type = at::kFloat;  // Of its GEMMs.
  Tensor workspace;                  // Each row holds muon::workspace_floats() for any of the matrices.
};

// Lets the device scale, clip or skip a step without asking the host.
struct ClipOrSkip {
  static constexpr double kLargestNorm = 1e18;  // Its square still fits Adam's float32 moments.

  Tensor sum_of_squares;  // Of the gradients as they are stored; a float64 scalar.
  double unscale = 1;     // From those to the true gradients.
  double max_norm = HUGE_VAL;

  double norm(double sum) const { return std::sqrt(sum) * unscale; }
  double gradient_scale(double sum) const { return unscale * std::min(1.0, max_norm / norm(sum)); }
  bool skips(double sum) const { return !std::isfinite(sum) || std::min(norm(sum), max_norm) > kLargestNorm; }
};

// A weight matrix as it is stored.
struct StoredMatrix {
  StoredTensor stored;
  Tensor own_rows;  // Optional, float32: these stand in for the rows from first_own_row on.
  int64_t first_own_row = 0;
};

// Those with these ids, or else those from `first` on.
struct RowChoice {
  Tensor ids;
  int64_t first = 0;
};

enum class Write : uint8_t { kReplace, kAdd };

// Whether a GEMM whose result is an activation of this type sums in float16 too. See resolve_precision().
bool sums_in_float16(at::ScalarType type);

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;

  // A fast backend may decline some arguments, forward and backward alike. The dispatcher gives those to the reference.
  virtual bool supports_attention(int64_t /*depth*/, const AttentionScoring& /*scoring*/) const { return true; }
  virtual bool supports_cached_attention(int64_t /*depth*/, const AttentionScoring& /*scoring*/) const { return true; }
  virtual bool supports_norm(int64_t /*width*/) const { return true; }
  virtual bool supports_top_tokens(int64_t /*count*/) const { return true; }

  // In 16 bits, a micro-batch's tokens are brought to a multiple of this. Tensor cores want 8.
  virtual int64_t token_multiple() const { return 8; }

  // Whether linear() does all of this inside its GEMM. Where it can't add a residual, add_and_norm() saves a pass.
  virtual bool fuses_epilogue(const Pointwise& /*step*/, bool /*has_residual*/) const { return false; }

  // Whether gemm_through_relu() saves a pass over activations of this width and type, given their mask.
  virtual bool fuses_relu_backward(int64_t /*width*/, at::ScalarType /*type*/) const { return false; }

  // result (+)= left * right. The operands may be transposed views.
  virtual void gemm(const Tensor& left, const Tensor& right, const Tensor& result, Write write) = 0;

  // output = residual + step(input * weight^T). The residual is optional, and the activation is the identity or ReLU.
  void linear(const Tensor& input, const Tensor& weight, const Pointwise& step, const Tensor& residual,
              const Tensor& output);

  // linear() inside one GEMM. False, with nothing done, where that can't be had.
  virtual bool try_fused_linear(const Tensor& /*input*/, const Tensor& /*weight*/, const Pointwise& /*step*/,
                                const Tensor& /*residual*/, const Tensor& /*output*/) {
    return false;
  }

  // left * right is the gradient of `hidden`, which came from `step`, a plain ReLU. The result is that of its input.
  void gemm_through_relu(const Tensor& left, const Tensor& right, const Pointwise& step, const Tensor& hidden,
                         const Tensor& result, const Tensor& bias_gradient);

  // The same inside one GEMM, from the step's mask. False, with nothing done, where that can't be had.
  virtual bool try_gemm_through_relu(const Tensor& /*left*/, const Tensor& /*right*/, const Pointwise& /*step*/,
                                     const Tensor& /*result*/, const Tensor& /*bias_gradient*/) {
    return false;
  }

  // output = factor * matrix[rows], in the output's type.
  virtual void widen(const StoredMatrix& matrix, const RowChoice& rows, float factor, const Tensor& output) = 0;

  // table[ids] * scale + position_table[positions]
  virtual Tensor embed(const Tensor& table, const Tensor& ids, float scale, const Tensor& position_table,
                       const Tensor& positions) = 0;
  virtual void embed_backward(const Tensor& gradient, const Tensor& ids, float scale, const Tensor& table_gradient) = 0;

  // output = residual + step(input). The residual is optional. Unless gated, the output may be the input.
  virtual void activate(const Pointwise& step, const Tensor& input, const Tensor& residual, const Tensor& output) = 0;

  // `saved` is the output for plain ReLU, and else the input. The input gradient is optional. It may be the output
  // gradient or, when gated, `saved`.
  virtual void activate_backward(const Pointwise& step, const Tensor& saved, const Tensor& output_gradient,
                                 const Tensor& input_gradient, const Tensor& bias_gradient) = 0;

  // In place. `heads` is [tokens, any number of heads * depth], and may be a column range.
  virtual void rotate(const Tensor& heads, const Rotation& rotation, Direction direction) = 0;

  virtual Tensor layer_norm(const Tensor& input, const NormWeights& weights, at::ScalarType type) = 0;

  // The input gradient may be the output gradient.
  virtual void layer_norm_backward(const Tensor& input, const NormWeights& weights, const Tensor& output_gradient,
                                   const Tensor& input_gradient, Write write, const Tensor& gamma_gradient,
                                   const Tensor& beta_gradient) = 0;

  // sum = residual + step(branch), with no activation. Returns the norm of the sum, in the branch's type.
  virtual Tensor add_and_norm(const Pointwise& step, const Tensor& branch, const Tensor& residual, const Tensor& sum,
                              const NormWeights& weights);

  // layer_norm_backward(), after which the sum's gradient goes on to the branch.
  virtual void add_and_norm_backward(const Tensor& sum, const NormWeights& weights, const Tensor& output_gradient,
                                     const Tensor& sum_gradient, Write write, const Tensor& gamma_gradient,
                                     const Tensor& beta_gradient, const BranchGradient& branch);

  virtual Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) = 0;

  // Fills `gradients`, which have the strides of `input`. `saved` is what attention() gave.
  virtual void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout,
                                  std::span<const Tensor> saved, const Tensor& context_gradient,
                                  const QueryKeyValue& gradients) = 0;

  // The same two for self-attention with rotary positions. Forward may leave the queries and keys turned, for its own
  // backward, whose gradients are those from before the rotation.
  virtual Attended rotary_attention(const QueryKeyValue& input, const AttentionLayout& layout,
                                    const Rotation& rotation);
  virtual void rotary_attention_backward(const QueryKeyValue& input, const AttentionLayout& layout,
                                         const Rotation& rotation, std::span<const Tensor> saved,
                                         const Tensor& context_gradient, const QueryKeyValue& gradients);

  // `queries` may be a column range; `cache` is [rows, 2 * width], a key and then a value. Where scores depend on
  // distance, each query stands at the last of its rows, and all have as many.
  virtual Tensor cached_attention(const Tensor& queries, const Tensor& cache, const CacheRows& visible, int64_t heads,
                                  const AttentionScoring& scoring) = 0;

  // Adds the loss of logits + bias to `loss_sum`, a float64 scalar. Overwrites the logits, with their gradient if
  // asked. Columns past the bias and rows with a negative label are padding, with no loss and a zero gradient.
  virtual void cross_entropy(const Tensor& logits, const Tensor& bias, const Tensor& labels, const LossOptions& options,
                             const Tensor& bias_gradient, const Tensor& loss_sum) = 0;

  // The same for two passes, with the mean of their losses, and always with gradients. Those also pull the passes
  // together, by options.consistency / 4 times their KL divergence in both directions, which `loss_sum` leaves out.
  virtual void paired_cross_entropy(const Tensor& logits, const Tensor& second_logits, const Tensor& bias,
                                    const Tensor& labels, const LossOptions& options, const Tensor& bias_gradient,
                                    const Tensor& loss_sum) = 0;

  // May overwrite the logits.
  virtual void top_tokens(const Tensor& logits, const Tensor& bias, const RankedTokens& top) = 0;

  // The same for the logits states * table^T, among each row's listed tokens alone. False, with nothing done, where
  // that can't be had.
  virtual bool try_top_listed_tokens(const Tensor& /*states*/, const Tensor& /*table*/, const Tensor& /*bias*/,
                                     const TokenLists& /*lists*/, const RankedTokens& /*top*/) {
    return false;
  }

  // top_tokens(), but ranked by log probability / temperature + noise.
  virtual void draw_tokens(const Tensor& logits, const Tensor& bias, const Draws& draws, const RankedTokens& top) = 0;

  // Fills `next` with each sentence's best extensions of `last`, of which `top` must offer enough.
  virtual void advance_beams(const Hypotheses& last, const RankedTokens& top, const BeamOptions& options,
                             const Hypotheses& next) = 0;

  // These three allocate no memory on the device, and never wait for it. The steps also zero the gradients. The last
  // replaces `sum`, a float64 scalar, and can't overflow.
  virtual void adam(std::span<const AdamBuffers> buffers, const AdamParams& params, const ClipOrSkip& clip) = 0;
  virtual void muon(std::span<const MuonMatrix> matrices, const MuonParams& params, const ClipOrSkip& clip) = 0;
  virtual void sum_of_squares(const Tensor& values, const Tensor& sum) = 0;

  // It allocates no memory on the device either. Only the reference waits for the device: it works on the host.
  virtual void compact_step(StepPart part, std::span<const CompactBuffers> buffers, const AdamParams& params,
                            const ClipOrSkip& clip) = 0;

  Tensor matmul(const Tensor& left, const Tensor& right);

  // Room for the ReLU mask of `width` outputs for each row of `input`. Undefined if this backend would not use it.
  Tensor new_relu_mask(const Tensor& input, int64_t width) const;

 protected:
  // For an attention_backward() that doesn't sum them as it goes.
  void add_bias_gradients(const QueryKeyValue& gradients, const QueryKeyValue& bias_gradients);
};

// Plain ATen, for any device. It is also the reference that the fast backends are tested against.
std::unique_ptr<Backend> make_reference_backend(c10::Device device);

std::unique_ptr<Backend> make_cpu_backend(const kernels::KernelSet& kernels);

}  // namespace nmt
