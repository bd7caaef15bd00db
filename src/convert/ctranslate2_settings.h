#pragma once

#include <optional>

#include "convert/ctranslate2_file.h"
#include "spec/model_spec.h"

// The single numbers in a model.bin, and what each says of a stack. Export and import read the same table.
namespace nmt::ct2 {

enum class Scope : uint8_t { kStack, kEachAttention, kSelfAttention };

struct Setting {
  using Value = std::optional<double>;  // None where a file leaves it out.

  Scope scope;
  const char* name;
  Type type;
  Value (*get)(const StackSpec&);
  bool (*set)(StackSpec&, Value);  // False for a value that our model can't have. It sees the earlier rows' results.

  // Its full names in one stack.
  std::vector<std::string> names(const StackSpec& stack, Side side) const;
};

std::span<const Setting> stack_settings();

}  // namespace nmt::ct2
