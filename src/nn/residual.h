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

  // `gradient` is that of the last GEMM's result, before the epilogue, and is freed as soon as it is used. Returns the
  // input's gradient.
  virtual Tensor backward(const Context& context, const LazyTensor& input, Tensor gradient, const GradientOut& out,
                          Tape& tape) const = 0;

  virtual const Linear& last_linear() const = 0;
  const ParameterGroup& group() const { return last_linear().group(); }
  virtual bool trainable() const { return group().trains; }
  virtual bool reads_encoder() const { return false; }
};

// What passes from one sublayer to the next.
struct Stream {
  Tensor values;  // Float32.
  Tensor normed;  // By the norm that follows, if the pass that made the values computed that too.

  Tensor take_normed(const Context& context, const Norm& norm) {
    return normed.defined() ? std::exchange(normed, {}) : norm.forward(context.backend, values, context.type);
  }
};

// output = residual + dropout(branch(norm(input)))
//
// With pre-norm the residual is the input. With post-norm it is norm(input), and `norm` is the one that follows the
// sublayer before. So both keep the same single float32 tensor between sublayers, from which backward can compute the
// norm again.
class Residual {
 public:
  Residual(std::unique_ptr<Branch> branch, Norm norm, bool pre_norm, double dropout)
      : branch_(std::move(branch)), norm_(norm), pre_norm_(pre_norm), dropout_(dropout) {}

  // With recomputation, only the input goes on the tape. `room` is optional, and takes the output's values.
  Stream forward(const Context& context, Stream input, const Norm& next, Tape* tape, Tensor room) const;

  // What the backward of the norm above fills for this sublayer, from a gradient like `gradient`.
  BranchGradient start_backward(const Context& context, const Tensor& gradient) const;

  // Turns the output's gradient into the input's, in place. Returns what it has filled for `below`, which may be null.
  BranchGradient backward(const Context& context, const Tensor& gradient, BranchGradient own, const Residual* below,
                          Tape& tape) const;

  const Norm& norm() const { return norm_; }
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
