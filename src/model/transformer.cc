#include "model/transformer.h"

#include <cmath>

#include "backend/cuda/fused_attention.h"
#include "base/units.h"
#include "runtime/host_transfer.h"

namespace nmt {
namespace {

constexpr int64_t kTokenMultiple = 8;
constexpr int64_t kVocabularyMultiple = 64;

Batch with_filler(Batch batch) {
  const auto filler = [](const TokenIds& ids) {
    return TokenIds(kTokenMultiple - ids.size() % kTokenMultiple, kPadId);
  };
  batch.source.add(filler(batch.source.ids));
  batch.target.add(filler(batch.target.ids));
  batch.labels.resize(batch.target.ids.size(), -1);
  return batch;
}

// Enough rows for an efficient product; on the CPU, few enough for the logits to stay in the cache.
int64_t loss_chunk_rows(c10::DeviceType device) { return device == c10::kCPU ? 256 : 2048; }

AttentionMemory fused_attention_memory(const ModelSpec& config, at::ScalarType type, BatchExtent batch,
                                       std::optional<int> capability) {
  const int64_t depth = config.num_units / config.num_heads;
  if (!capability || batch.tokens == 0) return {};
  const std::vector<FusedAttention> kernels = fused_attention_for(*capability, type, depth);
  if (kernels.empty()) return {};
  return attention_memory(kernels.front(), {batch, config.num_heads, depth, type, config.attention_dropout > 0});
}

const Parameter& declare_embedding(Parameters& parameters, std::string_view side, int64_t vocabulary, int64_t width) {
  parameters.begin_group("embeddings/" + std::string(side));
  return parameters.declare("weight", {vocabulary, width}, {Initializer::Kind::kNormal, 1 / std::sqrt(width)},
                            kVocabularyMultiple);
}

Linear declare_output(Parameters& parameters, const ModelSpec& config, const Parameter& target_embedding) {
  const int64_t vocabulary = target_embedding.shape[0];
  parameters.begin_group("decoder/output_layer");
  const Parameter& weight = config.shares_output_embeddings()
                                ? target_embedding
                                : parameters.declare("weight", target_embedding.shape,
                                                     glorot(config.num_units, vocabulary), kVocabularyMultiple);
  return {weight, parameters.declare("bias", {vocabulary}, {})};
}

}  // namespace

UploadedBatch::UploadedBatch(Batch batch, const Parameters& parameters)
    : host(parameters.type() == at::kFloat ? std::move(batch) : with_filler(std::move(batch))),
      source(host.source, parameters.weights().device()),
      target(host.target, parameters.weights().device()),
      labels(upload(host.labels, parameters.weights().device())) {}

Transformer::Transformer(const ModelSpec& config, int64_t source_vocabulary, int64_t target_vocabulary,
                         at::ScalarType type)
    : config_(config),
      parameters_(type),
      source_embedding_(declare_embedding(parameters_, config.shares_input_embeddings() ? "shared" : "source",
                                          source_vocabulary, config.num_units)),
      target_embedding_(config.shares_input_embeddings()
                            ? source_embedding_
                            : declare_embedding(parameters_, "target", target_vocabulary, config.num_units)),
      encoder_(parameters_, config_, Stack::Role::kEncoder, source_embedding_, positions_),
      decoder_(parameters_, config_, Stack::Role::kDecoder, target_embedding_, positions_),
      output_(declare_output(parameters_, config, target_embedding_)) {}

void Transformer::allocate(c10::Device device, std::unique_ptr<Backend> backend) {
  backend_ = std::move(backend);
  parameters_.allocate_weights(device);
  positions_.allocate(config_, device);
}

Pass Transformer::decoder_pass(const UploadedBatch& batch, const TrainingOptions& options, const Tensor& memory) const {
  return {*backend_, batch.target, options.dropout_key, options.recompute, &batch.source, memory};
}

// With a gradient scale, returns the gradient of `hidden`, which takes its place in float32.
Tensor Transformer::add_loss(const Tensor& hidden, const Tensor& labels, const LossOptions& options,
                             const Tensor& loss_sum) const {
  const bool training = options.gradient_scale != 0;
  Tensor gradient =
      training && hidden.scalar_type() != at::kFloat ? hidden.new_empty(hidden.sizes(), at::kFloat) : hidden;
  const int64_t tokens = hidden.size(0);
  const int64_t most_rows = std::min(tokens, loss_chunk_rows(hidden.device().type()));
  const Tensor buffer = hidden.new_empty({most_rows, output_.padded_outputs()});
  const int64_t chunk_rows =
      divide_rounding_up(tokens, divide_rounding_up(tokens, most_rows) * kTokenMultiple) * kTokenMultiple;
  for (int64_t first = 0; first < tokens; first += chunk_rows) {
    const int64_t count = std::min(chunk_rows, tokens - first);
    const Tensor rows = hidden.narrow(0, first, count);
    const Tensor scores = buffer.narrow(0, 0, count);
    backend_->gemm(rows, output_.weight().t(), scores, Write::kReplace);
    backend_->cross_entropy(scores, output_.bias(), labels.narrow(0, first, count), options,
                            training && config_.output_layer_bias ? output_.bias_gradient() : Tensor(), loss_sum);
    if (!training) continue;
    output_.add_weight_gradient(*backend_, scores, rows);
    backend_->gemm(scores, output_.weight(), gradient.narrow(0, first, count), Write::kReplace);
  }
  return gradient;
}

TransformerTape Transformer::forward(const Batch& batch, const TrainingOptions& options, const Tensor& loss_sum) const {
  TransformerTape tape{.batch = std::make_unique<UploadedBatch>(batch, parameters_),
                       .decoder = decoder_.start_tape(encoder_.trainable())};
  if (encoder_.trainable()) tape.encoder = encoder_.start_tape(false);
  tape.memory = encoder_.forward({*backend_, tape.batch->source, options.dropout_key, options.recompute},
                                 tape.encoder ? &*tape.encoder : nullptr);
  const Tensor hidden = decoder_.forward(decoder_pass(*tape.batch, options, tape.memory), &tape.decoder);
  tape.output_gradient = add_loss(hidden, tape.batch->labels, options.loss, loss_sum);
  return tape;
}

void Transformer::backward(const TrainingOptions& options, TransformerTape tape) const {
  Pass pass = decoder_pass(*tape.batch, options, std::exchange(tape.memory, {}));
  if (tape.encoder) pass.memory_gradient = pass.memory.new_zeros(pass.memory.sizes(), at::kFloat);
  decoder_.backward(pass, std::move(tape.decoder), std::exchange(tape.output_gradient, {}));
  if (!tape.encoder) return;
  pass.memory.reset();
  encoder_.backward({*backend_, tape.batch->source, options.dropout_key, options.recompute}, std::move(*tape.encoder),
                    pass.memory_gradient);
}

Tensor Transformer::encode(const PackedSentences& source) const {
  return encoder_.forward({*backend_, UploadedSentences(source, parameters_.weights().device())}, nullptr);
}

Tensor Transformer::final_states(const UploadedBatch& batch) const {
  return decoder_.forward(decoder_pass(batch, {}, encoder_.forward({*backend_, batch.source}, nullptr)), nullptr);
}

double Transformer::negative_log_likelihood(const Batch& batch) const {
  const UploadedBatch uploaded(batch, parameters_);
  const Tensor hidden = final_states(uploaded);
  const Tensor loss_sum = hidden.new_zeros({}, at::kDouble);
  add_loss(hidden, uploaded.labels, {}, loss_sum);
  return loss_sum.item<double>();
}

std::vector<float> Transformer::token_losses(const Batch& batch) const {
  const UploadedBatch uploaded(batch, parameters_);
  const Tensor hidden = final_states(uploaded);
  const Tensor losses = hidden.new_empty({std::ssize(batch.labels), 1}, at::kFloat);
  const int64_t chunk_rows = loss_chunk_rows(hidden.device().type());
  for (int64_t first = 0; first < losses.size(0); first += chunk_rows) {
    const int64_t count = std::min(chunk_rows, losses.size(0) - first);
    const Tensor labels = uploaded.labels.narrow(0, first, count).to(at::kLong).unsqueeze(1);
    const Tensor scores = logits(hidden.narrow(0, first, count)).narrow(1, 0, output_.outputs()).add_(output_.bias());
    losses.narrow(0, first, count).copy_(scores.log_softmax(1).gather(1, labels).neg_());
  }
  return download<float>(losses);
}

Tensor Transformer::logits(const Tensor& hidden) const {
  Tensor products = hidden.new_empty({hidden.size(0), output_.padded_outputs()}, at::kFloat);
  backend_->gemm(hidden, output_.weight().t(), products, Write::kReplace);
  return products;
}

int64_t Transformer::activation_bytes(BatchExtent batch, bool recompute, std::optional<int> capability) const {
  const c10::DeviceType device = capability ? c10::kCUDA : c10::kCPU;
  const bool is_narrow = parameters_.type() != at::kFloat;
  const int64_t tokens = batch.tokens + (is_narrow ? kTokenMultiple : 0);
  const bool encoder_trains = encoder_.trainable();
  const StackWidths encoder = encoder_.widths(false, recompute);
  const StackWidths decoder = decoder_.widths(encoder_trains, recompute);
  const auto element = static_cast<int64_t>(c10::elementSize(parameters_.type()));
  const int64_t output = config_.num_units * element;
  const int64_t gradient = config_.num_units * int64_t{sizeof(float)};
  // The peak is always in the decoder, which runs with the encoder's tape and output in memory.
  const int64_t held = tokens * ((encoder_trains ? encoder.tape : 0) + output);
  const int64_t loss = tokens * (decoder.tape + output + (is_narrow ? gradient : 0)) +
                       std::min(tokens, loss_chunk_rows(device)) * output_.padded_outputs() * element;
  const AttentionMemory attention = fused_attention_memory(config_, parameters_.type(), batch, capability);
  const int64_t backward =
      tokens * (encoder_trains ? 2 : 1) * gradient +
      std::max(tokens * decoder.backward_peak,
               decoder.attention_peak > 0 ? tokens * decoder.attention_peak + attention.workspace : 0);
  const int64_t saved = (encoder.kept_attentions + decoder.kept_attentions) * attention.saved;
  return held + saved + std::max({tokens * decoder.forward_peak, loss, backward});
}

}  // namespace nmt
