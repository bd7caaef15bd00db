#pragma once

#include <memory>

#include "model/stack.h"

namespace nmt {

struct TrainingOptions {
  std::optional<uint64_t> dropout_key;
  LossOptions loss;
  bool recompute = false;
};

// A micro-batch on the device. In 16 bits, a filler pair with no loss brings each side to a multiple of 8 tokens, which
// tensor cores want.
struct UploadedBatch {
  UploadedBatch(Batch batch, const Parameters& parameters);
  UploadedBatch(const UploadedBatch&) = delete;
  UploadedBatch& operator=(const UploadedBatch&) = delete;
  ~UploadedBatch() = default;

  const Batch host;
  UploadedSentences source;
  UploadedSentences target;
  Tensor labels;
};

// What forward() leaves for backward().
struct TransformerTape {
  std::unique_ptr<const UploadedBatch> batch;
  std::optional<StackTape> encoder;  // Absent when nothing in it trains.
  StackTape decoder;
  Tensor memory;
  Tensor output_gradient;
};

// The encoder-decoder Transformer, on packed sentences.
class Transformer {
 public:
  // Declares the parameters. No tensor exists until allocate().
  Transformer(const ModelSpec& config, int64_t source_vocabulary, int64_t target_vocabulary,
              at::ScalarType type = at::kFloat);
  Transformer(const Transformer&) = delete;
  Transformer& operator=(const Transformer&) = delete;
  ~Transformer() = default;

  // The weights start as zeros.
  void allocate(c10::Device device, std::unique_ptr<Backend> backend);

  // Adds the batch's summed loss to `loss_sum`, a float64 scalar. The output layer's gradients are added here already,
  // a chunk of rows at a time, so that the logits never exist all at once.
  TransformerTape forward(const Batch& batch, const TrainingOptions& options, const Tensor& loss_sum) const;
  void backward(const TrainingOptions& options, TransformerTape tape) const;

  // Summed over the target tokens, without dropout or smoothing.
  double negative_log_likelihood(const Batch& batch) const;
  std::vector<float> token_losses(const Batch& batch) const;  // The same, for each label.

  Tensor encode(const PackedSentences& source) const;
  Tensor logits(const Tensor& hidden) const;  // Float32, with the padding columns, and without the bias.

  // An estimate of the peak that a micro-batch adds to the resting memory. `capability` is a GPU's, or none for the
  // CPU.
  int64_t activation_bytes(BatchExtent batch, bool recompute, std::optional<int> capability) const;

  const ModelSpec& config() const { return config_; }
  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }
  const Stack& decoder() const { return decoder_; }
  const Linear& output_layer() const { return output_; }
  Backend& backend() const { return *backend_; }

 private:
  Pass decoder_pass(const UploadedBatch& batch, const TrainingOptions& options, const Tensor& memory) const;
  Tensor final_states(const UploadedBatch& batch) const;
  Tensor add_loss(const Tensor& hidden, const Tensor& labels, const LossOptions& options, const Tensor& loss_sum) const;

  ModelSpec config_;
  Parameters parameters_;
  PositionEncoding positions_;
  const Parameter& source_embedding_;
  const Parameter& target_embedding_;
  Stack encoder_;
  Stack decoder_;
  Linear output_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace nmt
