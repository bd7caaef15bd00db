#pragma once

#include <vector>

namespace nmt {

class Transformer;

// One model, or several whose probabilities are averaged. They have one device, tokenizer and start token.
struct Ensemble {
  Ensemble(const Transformer& model) : members{&model} {}  // NOLINT(google-explicit-constructor)

  const Transformer& first() const { return *members.front(); }

  std::vector<const Transformer*> members;
};

}  // namespace nmt
