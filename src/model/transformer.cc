#include "model/transformer.h"

#include <cmath>

namespace nmt {
namespace {

Batch batch_for(const Transformer& model, Batch batch) {
  for (int64_t pair = 0; pair < batch.size(); ++pair)
    batch.target.ids[batch.target.offsets[pair]] = model.start_token();
  if (model.parameters().type() == at::kFloat) return batch;
  const auto filler = [multiple = model.backend().token_multiple()](const TokenIds& ids) {
    return TokenIds(multiple - ids.size() % multiple, kPadId);
  };
  batch.source.add(filler(batch.source.ids));
  batch.target.add(filler(batch.target.ids));
  batch.labels.resize(batch.target.ids.size(), -1);
  return batch;
}

}  // namespace

UploadedBatch::UploadedBatch(Batch batch, const Transformer& model)
    : host(batch_for(model, std::move(batch))),
      source(host.source, model.parameters().weights().device()),
      target(host.target, model.parameters().weights().device()),
      labels(upload(host.labels, model.parameters().weights().device())) {}

Transformer::Transformer(const ModelSpec& spec, VocabularySizes vocabulary, at::ScalarType type)
    : spec_(spec),
      vocabulary_(vocabulary),
      parameters_(tensors_of(spec, vocabulary), type),
      encoder_(parameters_, spec_, Side::kSource),
      decoder_(parameters_, spec_, Side::kTarget),
      output_(WeightMatrix(parameters_, output_weight_group(spec) + "/weight"),
              &parameters_.at(kOutputLayerGroup + "/bias")) {}

void Transformer::allocate(c10::Device device, std::unique_ptr<Backend> backend, bool masters_on_host) {
  backend_ = std::move(backend);
  parameters_.allocate_weights(device, masters_on_host);
  encoder_.allocate(device);
  decoder_.allocate(device, &encoder_);
}

TokenId Transformer::start_token() const {
  return spec_.decoder_start_token == StartToken::kUnknown ? static_cast<TokenId>(vocabulary_.target - 1)
                                                           : static_cast<TokenId>(spec_.decoder_start_token);
}

Tensor Transformer::scale_outputs(Tensor states) const {
  if (spec_.scale_outputs && !states.is_meta()) states.mul_(1 / std::sqrt(spec_.decoder.num_units));
  return states;
}

Context Transformer::context_of(const UploadedSentences& sentences, const PassOptions& options) const {
  return {*backend_, parameters_.type(), sentences, options.dropout_key, options.retention, options.before_sublayer};
}

Context Transformer::decoder_context(const UploadedBatch& batch, const PassOptions& options,
                                     Tensor encoder_output) const {
  Context context = context_of(batch.target, options);
  context.source = &batch.source;
  context.encoder_output = std::move(encoder_output);
  context.encoder_trains = encoder_.trainable();
  context.source_attention = options.source_attention;
  return context;
}

Tensor Transformer::forward(const UploadedBatch& batch, const PassOptions& options, Tape* tape) const {
  const Tensor encoder_output =
      encoder_.forward(context_of(batch.source, options), encoder_.trainable() ? tape : nullptr);
  Tensor states = decoder_.forward(decoder_context(batch, options, encoder_output), tape);
  if (tape != nullptr) tape->push({encoder_output});
  return scale_outputs(std::move(states));
}

void Transformer::backward(const UploadedBatch& batch, const PassOptions& options, Tensor gradient, Tape& tape) const {
  Context context = decoder_context(batch, options, tape.pop().front());
  if (context.encoder_trains)
    context.encoder_gradient = context.encoder_output.new_zeros(context.encoder_output.sizes(), at::kFloat);
  decoder_.backward(context, scale_outputs(gradient), tape);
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
  return scale_outputs(decoder_.forward(context, nullptr));
}

Tensor Transformer::logits(const Tensor& states) const {
  return output_.multiply(*backend_, states, states.new_empty({states.size(0), output_.padded_outputs()}, at::kFloat));
}

}  // namespace nmt
