#pragma once

#include "nn/context.h"

namespace nmt {

// How one stack learns where its tokens are: from vectors added to the embeddings, from rotations of queries and keys,
// or from a bias on the scores. Shaw's relative positions belong to each attention instead.
class Positions {
 public:
  // The rows of later positions are computed afresh, so that resting memory never grows.
  static constexpr int64_t kKeptRows = 256;

  Positions(const Parameters& parameters, const ModelSpec& model, Side side);

  void allocate(c10::Device device, const Positions* other);

  // table[rows] is added to the tokens' embeddings. It is zero where attention sees the positions instead.
  struct Encodings {
    Tensor table;
    Tensor rows;
  };
  Encodings encodings(const Context& context) const;

  std::optional<Rotation> rotation(const Context& context) const;
  BucketBias bucket_bias() const { return {value_of(bucket_table_), buckets_, gradient_of(bucket_table_)}; }

  bool trainable() const { return bucket_table_ != nullptr && bucket_table_->trainable(); }

 private:
  const StackSpec& stack_;
  bool causal_;
  const Parameter* imported_table_;  // These two are optional.
  const Parameter* bucket_table_;
  Tensor sinusoids_;
  Tensor rotations_;
  Tensor buckets_;
};

}  // namespace nmt
