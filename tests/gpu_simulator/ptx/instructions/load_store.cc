// ld, st and cp.async. One thread runs at a time, so cache hints and memory orders change nothing.
#include <algorithm>
#include <array>
#include <cstring>

#include "ptx/instructions/families.h"

namespace ptx {
namespace {

using Pointers = std::array<char*, kLanes>;

Pointers locate_all(Warp& warp, const Instruction& instruction, int operand, Mask lanes,
                    Access access = Access::kRead) {
  const size_t bytes = instruction.type.bytes() * instruction.count;
  const Space space = instruction.space;
  const uint64_t* bases = warp.values(instruction[operand]);
  const int32_t offset = instruction[operand + 1];
  Pointers pointers;
  for_lanes(lanes, [&](int lane) { pointers[lane] = warp.locate(space, bases[lane] + offset, bytes, lane, access); });
  return pointers;
}

template <typename T>
uint64_t element(const char* vector, int i) {
  T value;
  std::memcpy(&value, vector + i * sizeof(T), sizeof(T));
  return to_bits(value);
}

template <typename T>
void load(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Pointers pointers = locate_all(warp, instruction, instruction.count, lanes);
  for (int i = 0; i < instruction.count; ++i) {
    uint64_t* results = warp.values(instruction[i]);
    for_lanes(lanes, [&](int lane) { results[lane] = element<T>(pointers[lane], i); });
  }
}

// Most loads are of a kernel's parameters, with one address for all lanes.
template <typename T>
void load_parameter(Warp& warp, const Instruction& instruction, Mask lanes) {
  const uint64_t* bases = warp.values(instruction[instruction.count]);
  uint64_t differences = 0;
  for (int lane = 0; lane < kLanes; ++lane) differences |= bases[lane] ^ bases[0];
  if (differences != 0 || !is_in_window(bases[0], Space::kParameter)) return load<T>(warp, instruction, lanes);
  const char* vector = locate_all(warp, instruction, instruction.count, 1)[0];
  for (int i = 0; i < instruction.count; ++i) {
    uint64_t* results = warp.values(instruction[i]);
    for_independent_lanes(lanes, [&, value = element<T>(vector, i)](int lane) { results[lane] = value; });
  }
}

template <typename T>
void store(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Pointers pointers = locate_all(warp, instruction, 0, lanes, Access::kWrite);
  for (int i = 0; i < instruction.count; ++i) {
    const uint64_t* values = warp.values(instruction[2 + i]);
    for_lanes(lanes, [&](int lane) { std::memcpy(pointers[lane] + i * sizeof(T), &values[lane], sizeof(T)); });
  }
}

// The copy is made at once, so a missing wait is not noticed. What the source doesn't fill is zeroed.
void copy_to_shared(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_lanes(lanes, [&](int lane) {
    const uint32_t bytes = warp.values(instruction[4])[lane];
    const uint32_t filled = std::min<uint32_t>(bytes, warp.values(instruction.operands.back())[lane]);
    char* to = warp.locate(Space::kShared, warp.address(instruction, 0, lane), bytes, lane, Access::kWrite);
    std::memset(to, 0, bytes);
    if (filled == 0) return;
    const uint64_t from = warp.address(instruction, 2, lane);
    warp.locate(Space::kGlobal, from + filled - 1, 1, lane);
    std::memcpy(to, warp.locate(Space::kGlobal, from, std::bit_floor(filled), lane), filled);
  });
}

void ignore_hints(Form& form) {
  form.ignore({"weak", "volatile", "relaxed", "acquire", "release", "cta", "gpu", "sys"});
  form.ignore({"nc", "ca", "cg", "cs", "cv", "lu", "wb", "wt", "L2::64B", "L2::128B", "L2::256B"});
  form.ignore({"L1::evict_first", "L1::evict_last", "L1::evict_normal", "L1::no_allocate"});
}

bool decode_asynchronous_copy(Form& form) {
  if (const std::string_view step = form.take_one_of({"commit_group", "wait_group", "wait_all"}); !step.empty()) {
    form.use(do_nothing, step == "wait_group" ? "r" : "");
    return true;
  }
  form.ignore({"shared", "shared::cta", "global"});
  ignore_hints(form);
  form.use(copy_to_shared, form.shape.size() == 5 ? "a+a+r" : "a+a+rr");
  return true;
}

}  // namespace

bool decode_load_store(Form& form) {
  if (form.opcode == "cp") return form.take("async") && decode_asynchronous_copy(form);
  if (!form.is_one_of({"ld", "ldu", "st"})) return false;
  Instruction& instruction = form.instruction;
  ignore_hints(form);
  instruction.space = form.take_space();
  instruction.type = form.take_type();
  const std::string_view vector = form.take_one_of({"v2", "v4", "v8"});
  instruction.count = vector.empty() ? 1 : vector[1] - '0';
  const Type as_integer{instruction.type.is_signed() ? Type::Kind::kSigned : Type::Kind::kUnsigned,
                        static_cast<uint8_t>(8 * instruction.type.bytes())};
  with_integer(as_integer, [&]<typename T>(T) {
    if (form.opcode == "st") return form.use(store<T>, "a+" + registers(instruction.count));
    form.use(instruction.space == Space::kParameter ? load_parameter<T> : load<T>, registers(instruction.count) + "a+");
  });
  return true;
}

}  // namespace ptx
