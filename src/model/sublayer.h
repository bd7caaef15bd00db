#pragma once

#include "model/layers.h"
#include "model/pass.h"
#include "spec/model_spec.h"

namespace nmt {

// What a sublayer's backward needs. With recomputation only the input is kept.
struct SublayerTape {
  Tensor input;
  Tensor projected;           // After the first linear layer.
  Tensor projected_memory;    // Cross-attention's keys and values.
  Tensor mixed;               // Before the second linear layer.
  std::vector<Tensor> saved;  // By attention, for its own backward.
};

// Elements for each token, in the model's precision, for the memory estimate.
struct SublayerWidths {
  int64_t made = 0;     // By mix().
  int64_t kept = 0;     // Of that, for backward.
  int64_t working = 0;  // What backward holds besides.
  bool attends = false;
};

// output = residual + dropout(second(mix(first(norm(input)))))
//
// With pre-norm the residual is the input. With post-norm it is norm(input), and `norm` is the one that follows the
// sublayer before. So both forms keep the same single tensor between sublayers, and backward computes norms again.
class Sublayer {
 public:
  virtual ~Sublayer() = default;

  // `tape` is null when there will be no backward.
  Tensor forward(const Pass& pass, const Tensor& input, SublayerTape* tape) const;

  // Turns the output's gradient into the input's, in place.
  void backward(const Pass& pass, SublayerTape tape, const Tensor& gradient) const;

  virtual Tensor start_cache(Backend& /*backend*/, const Tensor& /*memory*/) const { return {}; }
  Tensor decode(const DecodingStep& step, const Tensor& input, Tensor& cache) const;

  bool trainable() const { return first_.trainable() || norm_.trainable(); }
  virtual bool reads_memory() const { return false; }
  virtual SublayerWidths widths() const = 0;

 protected:
  Sublayer(Parameters& parameters, const ModelSpec& config, Norm norm, int64_t mixed_width, int64_t projections);

  // Fills everything but the tape's input.
  virtual void mix(const Pass& pass, const Tensor& normed, SublayerTape& tape) const = 0;

  // Returns the gradient of `projected`, and adds that of the first layer's bias.
  virtual Tensor mix_backward(const Pass& pass, const SublayerTape& tape, const Tensor& mixed_gradient) const = 0;

  virtual Tensor mix_step(const DecodingStep& step, const Tensor& normed, Tensor& cache) const = 0;

  // Where `mixed` is cheap to compute from the rest of the tape, it isn't kept.
  virtual bool keeps_mixed() const { return true; }
  virtual void restore_mixed(const Pass& /*pass*/, SublayerTape& /*tape*/) const {}

  // As in OpenNMT-tf, a frozen sublayer has none.
  Dropout dropout_at(const Pass& pass, double rate, std::string_view site) const {
    return first_.trainable() ? pass.dropout(rate, name_, site) : Dropout();
  }

  const ModelSpec& config() const { return config_; }
  at::ScalarType type() const { return type_; }
  const Linear& first() const { return first_; }

 private:
  Tensor finish(Backend& backend, const Tensor& input, const Tensor& normed, const Tensor& mixed,
                const Dropout& dropout) const;
  Tensor second_backward(const Pass& pass, SublayerTape& tape, const Tensor& gradient) const;

  const ModelSpec& config_;
  at::ScalarType type_;
  Norm norm_;
  Linear first_;
  Linear second_;
  std::string name_;  // In full; dropout masks depend on it.
};

std::unique_ptr<Sublayer> make_self_attention(Parameters& parameters, const ModelSpec& config, Norm norm);
std::unique_ptr<Sublayer> make_cross_attention(Parameters& parameters, const ModelSpec& config, Norm norm);
std::unique_ptr<Sublayer> make_feed_forward(Parameters& parameters, const ModelSpec& config, Norm norm);

}  // namespace nmt
