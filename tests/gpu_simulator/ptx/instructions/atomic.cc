// atom and red. Lanes take their turns in rising order, so sums come out the same in every run, unlike a GPU's.
#include <algorithm>
#include <cstring>

#include "ptx/instructions/families.h"

namespace ptx {
namespace {

// The operands are the old value (for atom only), the address, and one or two arguments.
template <typename Update>
void update_atomically(Warp& warp, const Instruction& instruction, Mask lanes) {
  const int address = instruction.count;
  const size_t bytes = instruction.type.bytes();
  for_lanes(lanes, [&](int lane) {
    char* target =
        warp.locate(instruction.space, warp.address(instruction, address, lane), bytes, lane, Access::kAtomic);
    uint64_t old = 0;
    std::memcpy(&old, target, bytes);
    const uint64_t fresh =
        Update{}(old, warp.values(instruction[address + 2])[lane], warp.values(instruction.operands.back())[lane]);
    std::memcpy(target, &fresh, bytes);
    if (address == 1) warp.values(instruction[0])[lane] = old;
  });
}

template <typename Update>
Handler handler_of(Update) {
  return update_atomically<Update>;
}

template <typename T>
uint64_t sum(uint64_t a, uint64_t b) {
  return to_bits(narrow<T>(double{widen(from_bits<T>(a))} + widen(from_bits<T>(b))));
}

// Floats are flushed to zero in global memory, but not in shared.
template <typename T>
Handler float_addition(const Instruction& instruction) {
  using U = uint64_t;
  if constexpr (Float16<T>) {
    if (instruction.type.parts == 2)
      return handler_of([](U old, U a, U) { return sum<T>(old >> 16, a >> 16) << 16 | sum<T>(old, a); });
  } else if (sizeof(T) == 4 && instruction.space != Space::kShared) {
    return handler_of(
        [](U old, U a, U) { return to_bits(flushed(flushed(from_bits<T>(old)) + flushed(from_bits<T>(a)))); });
  }
  return handler_of([](U old, U a, U) { return sum<T>(old, a); });
}

template <typename T>
Handler integer_update(std::string_view op) {
  if (op == "add") return handler_of([](T old, T a, T) -> T { return old + a; });
  if (op == "min") return handler_of([](T old, T a, T) -> T { return std::min(old, a); });
  if (op == "max") return handler_of([](T old, T a, T) -> T { return std::max(old, a); });
  if (op == "inc") return handler_of([](T old, T top, T) -> T { return old >= top ? 0 : old + 1; });
  if (op == "dec") return handler_of([](T old, T top, T) -> T { return old == 0 || old > top ? top : old - 1; });
  if (op == "and") return handler_of([](T old, T a, T) -> T { return old & a; });
  if (op == "or") return handler_of([](T old, T a, T) -> T { return old | a; });
  if (op == "xor") return handler_of([](T old, T a, T) -> T { return old ^ a; });
  if (op == "exch") return handler_of([](T, T a, T) -> T { return a; });
  if (op == "cas") return handler_of([](T old, T expected, T a) -> T { return old == expected ? a : old; });
  unsupported("an unknown operation");
}

}  // namespace

bool decode_atomic(Form& form) {
  if (!form.is_one_of({"atom", "red"})) return false;
  Instruction& instruction = form.instruction;
  form.ignore({"relaxed", "acquire", "release", "acq_rel", "cta", "gpu", "sys", "noftz"});
  instruction.space = form.take_space();
  instruction.type = form.take_type();
  instruction.count = form.opcode == "atom" ? 1 : 0;
  const std::string_view op = form.take_one_of({"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"});
  const Handler handler =
      instruction.type.is_float() && op == "add"
          ? with_float(instruction.type, [&]<typename T>(T) { return float_addition<T>(instruction); })
          : with_integer(instruction.type, [&]<typename T>(T) { return integer_update<T>(op); });
  form.use(handler, registers(instruction.count) + "a+" + registers(op == "cas" ? 2 : 1));
  return true;
}

}  // namespace ptx
