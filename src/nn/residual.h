#pragma once

#include <memory>

#include "nn/linear.h"
#include "nn/norm.h"

namespace nmt {

// What a residual connection wraps. Its input is in the model's precision.
class Branch {
 public:
  virtual ~Branch() = default;

  // The branch's last GEMM applies `epilogue`. Without one, only the tape is wanted, and that GEMM is left out.
  virtual Tensor forward(const Context& context, const Tensor& input, const Epilogue* epilogue, Tape* tape) const = 0;

  // `gradient` and `dropout` are those of the epilogue's output. Returns the input's gradient, which may be added to
  // `gradient` itself.
  virtual Tensor backward(const Context& context, const LazyTensor& input, const Tensor& gradient,
                          const Dropout& dropout, const GradientOut& out, Tape& tape) const = 0;

  virtual const ParameterGroup& group() const = 0;
  virtual bool trainable() const { return !group().frozen; }
  virtual bool reads_encoder() const { return false; }
};

// output = residual + dropout(branch(norm(input)))
//
// With pre-norm the residual is the input. With post-norm it is norm(input), and `norm` is the one that follows the
// sublayer before. So both keep the same single float32 tensor between sublayers, and backward computes norms again.
class Residual {
 public:
  Residual(std::unique_ptr<Branch> branch, Norm norm, bool pre_norm, double dropout)
      : branch_(std::move(branch)), norm_(norm), pre_norm_(pre_norm), dropout_(dropout) {}

  // With recomputation, only the input goes on the tape.
  Tensor forward(const Context& context, const Tensor& input, Tape* tape) const;

  // Turns the output's gradient into the input's, in place.
  void backward(const Context& context, const Tensor& gradient, Tape& tape) const;

  bool trainable() const { return branch_->trainable() || norm_.trainable(); }
  bool reads_encoder() const { return branch_->reads_encoder(); }

 private:
  Dropout dropout(const Context& context) const { return context.dropout(dropout_, branch_->group(), "output"); }

  std::unique_ptr<Branch> branch_;
  Norm norm_;
  bool pre_norm_;
  double dropout_;
};

}  // namespace nmt
