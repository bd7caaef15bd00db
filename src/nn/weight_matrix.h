#pragma once

#include "backend/backend.h"
#include "nn/parameters.h"

namespace nmt {

// A weight matrix, however it is stored. With LoRA, a table's new tokens have rows of their own.
class WeightMatrix {
 public:
  WeightMatrix(const Parameters& parameters, const std::string& name)
      : weight_(&parameters.at(name)), new_rows_(parameters.find(beside(name, kLoraRows))), type_(parameters.type()) {}

  const Parameter& parameter() const { return *weight_; }
  const Parameter* new_rows() const { return new_rows_; }  // Optional.
  int64_t first_new_row() const { return weight_->shape[0] - 1 - (new_rows_ != nullptr ? new_rows_->shape[0] : 0); }
  bool trainable() const { return weight_->trainable() || (new_rows_ != nullptr && new_rows_->trainable()); }

  StoredMatrix stored() const { return {weight_->padded, value_of(new_rows_), first_new_row()}; }

  // Whether operand() costs nothing.
  bool is_ready() const { return weight_->compute_copy.defined() && new_rows_ == nullptr; }

  // For a GEMM: in the model's precision, with the padding rows.
  Tensor operand(Backend& backend) const { return is_ready() ? weight_->compute_copy : widened(backend); }

  // A new tensor, of all the rows or of some.
  Tensor widened(Backend& backend, float factor = 1) const {
    return widened_rows(backend, 0, weight_->padded_rows, factor);
  }
  Tensor widened_rows(Backend& backend, int64_t first, int64_t count, float factor = 1) const {
    Tensor rows = weight_->value.new_empty({count, weight_->shape[1]}, type_);
    backend.widen(stored(), {.first = first}, factor, rows);
    return rows;
  }

  // Adds factor * gradient[i] to the gradient of row ids[i], if that row trains.
  void add_to_rows(Backend& backend, const Tensor& ids, float factor, const Tensor& gradient) const {
    if (new_rows_ == nullptr) return backend.embed_backward(gradient, ids, factor, weight_->gradient);
    // A spare row at each end takes the gradients of all other tokens.
    const int64_t count = new_rows_->shape[0];
    const Tensor sums = gradient.new_zeros({count + 2, gradient.size(1)});
    backend.embed_backward(gradient, ids.sub(first_new_row() - 1).clamp_(0, count + 1), factor, sums);
    new_rows_->gradient.add_(sums.narrow(0, 1, count));
  }

 private:
  const Parameter* weight_;
  const Parameter* new_rows_;
  at::ScalarType type_;
};

}  // namespace nmt
