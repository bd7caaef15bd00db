#include "model/transformer.h"

namespace nmt {
namespace {

Batch with_filler(Batch batch) {
  const auto filler = [](const TokenIds& ids) {
    return TokenIds(kTokenMultiple - ids.size() % kTokenMultiple, kPadId);
  };
  batch.source.add(filler(batch.source.ids));
  batch.target.add(filler(batch.target.ids));
  batch.labels.resize(batch.target.ids.size(), -1);
  return batch;
}

}  // namespace

UploadedBatch::UploadedBatch(Batch batch, const Parameters& parameters)
    : host(parameters.type() == at::kFloat ? std::move(batch) : with_filler(std::move(batch))),
      source(host.source, parameters.weights().device()),
      target(host.target, parameters.weights().device()),
      labels(upload(host.labels, parameters.weights().device())) {}

Transformer::Transformer(const ModelSpec& spec, VocabularySizes vocabulary, at::ScalarType type)
    : spec_(spec),
      vocabulary_(vocabulary),
      parameters_(tensors_of(spec, vocabulary), type),
      encoder_(parameters_, spec_, Side::kSource),
      decoder_(parameters_, spec_, Side::kTarget),
      output_(parameters_.at(output_weight_group(spec) + "/weight"), &parameters_.at(kOutputLayerGroup + "/bias")) {}

void Transformer::allocate(c10::Device device, std::unique_ptr<Backend> backend) {
  backend_ = std::move(backend);
  parameters_.allocate_weights(device);
  encoder_.allocate(device);
  decoder_.allocate(device, &encoder_);
}

Context Transformer::context_of(const UploadedSentences& sentences, const PassOptions& options) const {
  return {*backend_, parameters_.type(), sentences, options.dropout_key, options.recompute};
}

Context Transformer::decoder_context(const UploadedBatch& batch, const PassOptions& options,
                                     Tensor encoder_output) const {
  Context context = context_of(batch.target, options);
  context.source = &batch.source;
  context.encoder_output = std::move(encoder_output);
  context.encoder_trains = encoder_.trainable();
  return context;
}

Tensor Transformer::forward(const UploadedBatch& batch, const PassOptions& options, Tape* tape) const {
  const Tensor encoder_output =
      encoder_.forward(context_of(batch.source, options), encoder_.trainable() ? tape : nullptr);
  Tensor states = decoder_.forward(decoder_context(batch, options, encoder_output), tape);
  if (tape != nullptr) tape->push({encoder_output});
  return states;
}

void Transformer::backward(const UploadedBatch& batch, const PassOptions& options, Tensor gradient, Tape& tape) const {
  Context context = decoder_context(batch, options, tape.pop().front());
  if (context.encoder_trains)
    context.encoder_gradient = context.encoder_output.new_zeros(context.encoder_output.sizes(), at::kFloat);
  decoder_.backward(context, gradient, tape);
  if (!context.encoder_trains) return;
  gradient.reset();
  context.encoder_output.reset();
  encoder_.backward(context_of(batch.source, options), context.encoder_gradient, tape);
}

Tensor Transformer::encode(const PackedSentences& source) const {
  return encoder_.forward(context_of(UploadedSentences(source, parameters_.weights().device())), nullptr);
}

Tensor Transformer::decode(const UploadedSentences& newest, const Tensor& encoder_output, DecoderState& state) const {
  Context context = context_of(newest);
  context.encoder_output = encoder_output;
  context.state = &state;
  return decoder_.forward(context, nullptr);
}

Tensor Transformer::logits(const Tensor& states) const {
  return output_.multiply(*backend_, states, states.new_empty({states.size(0), output_.padded_outputs()}, at::kFloat));
}

}  // namespace nmt
