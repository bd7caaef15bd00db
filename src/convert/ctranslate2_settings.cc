#include "convert/ctranslate2_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace nmt::ct2 {
namespace {

using Value = Setting::Value;

// Its numbers for FfnActivation's enumerators.
constexpr std::array kActivations = {0.0, 3.0, 2.0, 1.0};

Value only_if(bool condition, auto value) { return condition ? Value(static_cast<double>(value)) : std::nullopt; }
int64_t whole(double value) { return std::llround(std::clamp(value, -1e9, 1e9)); }
bool is_near(double value, double wanted) { return std::abs(value / wanted - 1) < 1e-3; }  // float16 rounds.
bool is_rotary(const StackSpec& stack) { return stack.positions == PositionKind::kRotary; }

const std::vector<Setting> kSettings = {
    {Scope::kStack, "num_heads", Type::kInt16, [](const StackSpec& stack) { return only_if(true, stack.num_heads); },
     [](StackSpec& stack, Value value) {
       if (value) stack.num_heads = whole(*value);
       return true;
     }},
    {Scope::kStack, "pre_norm", Type::kInt8, [](const StackSpec& stack) { return only_if(true, stack.pre_norm); },
     [](StackSpec& stack, Value value) {
       stack.pre_norm = value != 0;
       return true;
     }},
    {Scope::kStack, "activation", Type::kInt8,
     [](const StackSpec& stack) { return Value(kActivations.at(static_cast<size_t>(stack.ffn_activation))); },
     [](StackSpec& stack, Value value) {
       const auto* found = std::ranges::find(kActivations, value.value_or(0));
       if (found != kActivations.end()) stack.ffn_activation = static_cast<FfnActivation>(found - kActivations.begin());
       return found != kActivations.end();
     }},
    // A flag, or any factor. The importer reads it with the embeddings, since it multiplies them by such a factor.
    {Scope::kStack, "scale_embeddings", Type::kInt8,
     [](const StackSpec& stack) { return only_if(true, stack.scale_embeddings); },
     [](StackSpec&, Value) { return true; }},
    {Scope::kEachAttention, "queries_scale", Type::kFloat32,
     [](const StackSpec& stack) { return only_if(!stack.scale_attention_scores, 1); },
     [](StackSpec& stack, Value value) {
       stack.scale_attention_scores = !value || is_near(*value, 1 / std::sqrt(stack.head_depth()));
       return stack.scale_attention_scores || value == 1;
     }},
    // The weights' shapes tell it too. Without it, CTranslate2 scales the scores as if the heads shared the width.
    {Scope::kEachAttention, "head_dim", Type::kInt32,
     [](const StackSpec& stack) { return only_if(stack.head_dim > 0, stack.head_dim); },
     [](StackSpec& stack, Value value) {
       return value ? whole(*value) == stack.head_depth() : stack.head_dim == 0 || !stack.scale_attention_scores;
     }},
    {Scope::kEachAttention, "num_heads_kv", Type::kInt32, [](const StackSpec&) { return Value(); },
     [](StackSpec& stack, Value value) { return !value || whole(*value) == stack.num_heads; }},
    // 0 is the whole head.
    {Scope::kSelfAttention, "rotary_dim", Type::kInt32,
     [](const StackSpec& stack) { return only_if(is_rotary(stack), 0); },
     [](StackSpec& stack, Value value) {
       if (value) stack.positions = PositionKind::kRotary;
       return !value || value == 0 || whole(*value) == stack.head_depth();
     }},
    {Scope::kSelfAttention, "rotary_interleave", Type::kInt8,
     [](const StackSpec& stack) { return only_if(is_rotary(stack), stack.rotary_interleave); },
     [](StackSpec& stack, Value value) {
       if (is_rotary(stack)) stack.rotary_interleave = value != 0;
       return true;
     }},
    {Scope::kSelfAttention, "rotary_base", Type::kFloat32,
     [](const StackSpec& stack) { return only_if(is_rotary(stack), stack.rotary_base); },
     [](StackSpec& stack, Value value) {
       if (is_rotary(stack) && value) stack.rotary_base = *value;
       return true;
     }},
    {Scope::kSelfAttention, "relative_attention_max_distance", Type::kInt32,
     [](const StackSpec& stack) {
       return only_if(stack.positions == PositionKind::kBuckets, stack.bucket_max_distance);
     },
     [](StackSpec& stack, Value value) {
       if (!value) return true;
       stack.bucket_max_distance = whole(*value);
       return std::exchange(stack.positions, PositionKind::kBuckets) != PositionKind::kRotary;
     }},
};

}  // namespace

std::vector<std::string> Setting::names(const StackSpec& stack, Side side) const {
  if (scope == Scope::kStack) return {fmt::format("{}/{}", stack_name(side), name)};
  std::vector<std::string> all;
  for (int64_t layer = 0; layer < stack.num_layers; ++layer) {
    all.push_back(fmt::format("{}/layer_{}/self_attention/{}", stack_name(side), layer, name));
    if (scope == Scope::kEachAttention && side == Side::kTarget)
      all.push_back(fmt::format("decoder/layer_{}/attention/{}", layer, name));
  }
  return all;
}

std::span<const Setting> stack_settings() { return kSettings; }

}  // namespace nmt::ct2
