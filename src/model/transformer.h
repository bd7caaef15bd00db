#pragma once

#include <memory>

#include "model/stack.h"

namespace nmt {

struct PassOptions {
  std::optional<uint64_t> dropout_key;  // Absent: no dropout.
  Retention retention = Retention::kUsual;
  std::vector<QueryKeyValue>* source_attention = nullptr;  // See Context.
  SublayerObserver before_sublayer;
};

class Transformer;

// A micro-batch on the device. In 16 bits, a filler pair with no loss brings each side's tokens to the backend's
// multiple.
struct UploadedBatch {
  UploadedBatch(Batch batch, const Transformer& model);
  UploadedBatch(const UploadedBatch&) = delete;
  UploadedBatch& operator=(const UploadedBatch&) = delete;
  ~UploadedBatch() = default;

  const Batch host;
  UploadedSentences source;
  UploadedSentences target;
  Tensor labels;
};

// The encoder-decoder Transformer, on packed sentences. It knows no loss; see losses.h.
class Transformer {
 public:
  // No tensor exists until allocate().
  Transformer(const ModelSpec& spec, VocabularySizes vocabulary, at::ScalarType type = at::kFloat);
  Transformer(const Transformer&) = delete;
  Transformer& operator=(const Transformer&) = delete;
  ~Transformer() = default;

  // The weights start as zeros.
  void allocate(c10::Device device, std::unique_ptr<Backend> backend, bool masters_on_host = false);

  // The decoder's final states, which are the output layer's input. `tape` is null when there will be no backward.
  Tensor forward(const UploadedBatch& batch, const PassOptions& options, Tape* tape) const;

  // `gradient` is that of the final states, in float32.
  void backward(const UploadedBatch& batch, const PassOptions& options, Tensor gradient, Tape& tape) const;

  Tensor encode(const PackedSentences& source) const;

  // The final states for one token of each hypothesis. Only the first step reads `encoder_output`.
  Tensor decode(const UploadedSentences& newest, const Tensor& encoder_output, DecoderState& state) const;

  Tensor logits(const Tensor& states) const;  // Float32, with the padding columns, and without the bias.

  TokenId start_token() const;  // What the decoder reads in place of BOS.
  const ModelSpec& spec() const { return spec_; }
  VocabularySizes vocabulary() const { return vocabulary_; }
  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }
  const Linear& output_layer() const { return output_; }
  Backend& backend() const { return *backend_; }

 private:
  Context context_of(const UploadedSentences& sentences, const PassOptions& options = {}) const;
  Tensor scale_outputs(Tensor states) const;  // In place; and so their gradient.
  Context decoder_context(const UploadedBatch& batch, const PassOptions& options, Tensor encoder_output) const;

  ModelSpec spec_;
  VocabularySizes vocabulary_;
  Parameters parameters_;
  Stack encoder_;
  Stack decoder_;
  Linear output_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace nmt
