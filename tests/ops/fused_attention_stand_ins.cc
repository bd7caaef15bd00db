#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/scalar_tensor.h>
#include <torch/library.h>

// CPU stand-ins for LibTorch's two fused attention kernels. They enforce the real ones' preconditions, and have the
// memory-efficient one's dropout trap, so that the code around them is tested without a card.
namespace {

using Tensor = at::Tensor;
using Optional = std::optional<Tensor>;

struct Call {
  Tensor queries;  // These three are [sentences, length, heads, depth].
  Tensor keys;
  Tensor values;
  Optional bias;
  Optional query_offsets;
  Optional key_offsets;
  int64_t longest_query;
  int64_t longest_key;
  double dropout;
  bool causal;
};

void check(const Call& call) {
  for (const Tensor& each : {call.queries, call.keys, call.values}) {
    TORCH_CHECK(each.dim() == 4 && each.stride(3) == 1 && each.size(3) % 8 == 0 && each.stride(1) % 8 == 0);
    TORCH_CHECK(each.dtype() == call.queries.dtype() && reinterpret_cast<uintptr_t>(each.data_ptr()) % 16 == 0);
  }
  if (call.bias) {
    TORCH_CHECK(!call.query_offsets && call.bias->dtype() == call.queries.dtype() && call.bias->stride(3) == 1);
    TORCH_CHECK(call.bias->sizes() ==
                at::IntArrayRef({call.queries.size(0), call.queries.size(2), call.queries.size(1), call.keys.size(1)}));
    for (const int64_t dimension : {0, 1, 2})
      TORCH_CHECK(call.bias->size(dimension) == 1 || call.bias->stride(dimension) % 8 == 0);
  }
  if (!call.query_offsets || !call.key_offsets) return;
  TORCH_CHECK(call.queries.size(0) == 1 && call.query_offsets->sizes() == call.key_offsets->sizes());
  for (const auto& [offsets, longest] :
       {std::pair(*call.query_offsets, call.longest_query), {*call.key_offsets, call.longest_key}})
    TORCH_CHECK(offsets.scalar_type() == at::kInt && offsets.is_contiguous() &&
                offsets.diff().max().item<int>() == longest);
}

// The output, then with `gradient` those of the queries, keys and values.
std::array<Tensor, 4> attend(const Call& call, int64_t seed, const Tensor& gradient = {}) {
  check(call);
  const auto by_head = [](const Tensor& tensor) { return tensor.transpose(1, 2).to(at::kFloat); };
  const auto back = [&](const Tensor& tensor) { return tensor.transpose(1, 2).to(call.queries.dtype()).contiguous(); };
  const double scale = 1 / std::sqrt(call.queries.size(3));
  const Tensor scores = by_head(call.queries).matmul(by_head(call.keys).mT()).mul(scale);
  if (call.bias) scores.add_(*call.bias);
  if (call.causal) scores.masked_fill_(scores.new_ones(scores.sizes(), at::kBool).triu(1), -INFINITY);
  if (call.query_offsets && call.key_offsets) {
    const auto sentence = [](const Tensor& offsets) { return offsets.slice(0, 1).repeat_interleave(offsets.diff()); };
    const Tensor ends = sentence(*call.query_offsets).unsqueeze(1);
    const Tensor key_ends = call.query_offsets->slice(0, 1).repeat_interleave(call.key_offsets->diff());
    scores.masked_fill_(ends.ne(key_ends), -INFINITY);
  }
  const Tensor probabilities = scores.softmax(3);
  const Tensor weights = at::rand(scores.sizes(), at::detail::createCPUGenerator(seed))
                             .ge(call.dropout)
                             .mul(probabilities)
                             .div(1 - call.dropout);
  if (!gradient.defined()) return {back(weights.matmul(by_head(call.values)))};
  const Tensor along = by_head(gradient).matmul(by_head(call.values).mT()).mul(weights);
  const Tensor by_score = along.sub(probabilities.mul(along.sum(3, true))).mul(scale);
  return {Tensor(), back(by_score.matmul(by_head(call.keys))), back(by_score.mT().matmul(by_head(call.queries))),
          back(weights.mT().matmul(by_head(gradient)))};
}

Tensor next_seed() { return at::scalar_tensor(0, at::kLong).random_(1 << 30); }

Optional optional(const c10::IValue& value) { return value.isNone() ? Optional() : value.toTensor(); }

// The kernels are boxed, since the trailing arguments differ between versions of LibTorch.
std::vector<c10::IValue> take_arguments(const c10::OperatorHandle& op, c10::Stack* stack) {
  return torch::jit::pop(*stack, op.schema().arguments().size());
}

Call flash_call(const c10::IValue* tensors, const c10::IValue* rest) {
  TORCH_CHECK(tensors[0].toTensor().scalar_type() != at::kFloat, "FlashAttention only supports fp16 and bf16");
  return {tensors[0].toTensor().unsqueeze(0),
          tensors[1].toTensor().unsqueeze(0),
          tensors[2].toTensor().unsqueeze(0),
          {},
          rest[0].toTensor(),
          rest[1].toTensor(),
          rest[2].toInt(),
          rest[3].toInt(),
          rest[4].toDouble(),
          rest[5].toBool()};
}

void flash_forward(const c10::OperatorHandle& op, c10::Stack* stack) {
  const auto given = take_arguments(op, stack);
  const Tensor seed = next_seed();
  const Tensor output = attend(flash_call(given.data(), &given[3]), seed.item<int64_t>())[0][0];
  torch::jit::push(*stack, output, output.new_empty({0}), seed, seed.new_empty({}), output.new_empty({0}));
}

void flash_backward(const c10::OperatorHandle& op, c10::Stack* stack) {
  const auto given = take_arguments(op, stack);
  TORCH_CHECK(given[4].toTensor().sizes() == given[0].toTensor().sizes() && given[5].toTensor().numel() == 0);
  const auto results =
      attend(flash_call(&given[1], &given[6]), given[12].toTensor().item<int64_t>(), given[0].toTensor().unsqueeze(0));
  torch::jit::push(*stack, results[1][0], results[2][0], results[3][0]);
}

void efficient_forward(const c10::OperatorHandle& op, c10::Stack* stack) {
  const auto given = take_arguments(op, stack);
  TORCH_CHECK(given[10].toBool(), "backward needs compute_log_sumexp");
  const Tensor seed = next_seed();
  const Call call{given[0].toTensor(), given[1].toTensor(),  given[2].toTensor(), optional(given[3]),
                  optional(given[4]),  optional(given[5]),   given[6].toInt(),    given[7].toInt(),
                  given[8].toDouble(), given[9].toInt() == 1};
  const Tensor output = attend(call, seed.item<int64_t>() + (call.query_offsets ? 1 : 0))[0];  // The trap.
  torch::jit::push(*stack, output, output.new_empty({0}), seed, seed.new_empty({}), call.longest_query,
                   call.longest_key);
}

void efficient_backward(const c10::OperatorHandle& op, c10::Stack* stack) {
  const auto given = take_arguments(op, stack);
  TORCH_CHECK(given[5].toTensor().sizes() == given[0].toTensor().sizes() && given[10].toTensor().numel() == 0);
  const Call call{given[1].toTensor(),  given[2].toTensor(),   given[3].toTensor(), optional(given[4]),
                  optional(given[6]),   optional(given[7]),    given[8].toInt(),    given[9].toInt(),
                  given[11].toDouble(), given[14].toInt() == 1};
  const auto results = attend(call, given[12].toTensor().item<int64_t>(), given[0].toTensor());
  torch::jit::push(*stack, results[1], results[2], results[3], Tensor());
}

TORCH_LIBRARY_IMPL(aten, CPU, library) {  // NOLINT
  library.impl("_flash_attention_forward", torch::CppFunction::makeFromBoxedFunction<flash_forward>());
  library.impl("_flash_attention_backward", torch::CppFunction::makeFromBoxedFunction<flash_backward>());
  library.impl("_efficient_attention_forward", torch::CppFunction::makeFromBoxedFunction<efficient_forward>());
  library.impl("_efficient_attention_backward", torch::CppFunction::makeFromBoxedFunction<efficient_backward>());
}

}  // namespace
