// wmma.m16n16k16. The ISA leaves a fragment's layout open: here each lane has half a row, twice if there is room.
#include <cstring>

#include "ptx/instructions/families.h"
#include "ptx/instructions/fragments.h"

namespace ptx {
namespace {

using Square = Tile<16, 16>;
constexpr int kElements = 8;

auto cells_of(Square& tile) {
  return [&tile](int lane, int i) -> float& { return tile[lane / 2][lane % 2 * kElements + i % kElements]; };
}

// Calls visit(cell, pointer) for each element in memory. The last operand is the stride.
template <typename T, typename Visit>
void for_cells(Warp& warp, const Instruction& instruction, int address, Square& tile, const Visit& visit) {
  const Access access = address == 0 ? Access::kWrite : Access::kRead;  // A store names its address first.
  const bool is_by_columns = instruction.variant != 0;
  const uint64_t start = warp.address(instruction, address, 0);
  const uint64_t stride = from_bits<uint32_t>(warp.values(instruction.operands.back())[0]);
  for (int outer = 0; outer < 16; ++outer) {
    for (int inner = 0; inner < 16; ++inner) {
      visit(is_by_columns ? tile[inner][outer] : tile[outer][inner],
            warp.locate(instruction.space, start + (outer * stride + inner) * sizeof(T), sizeof(T), 0, access));
    }
  }
}

template <typename T>
void load_tile(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  Square tile;
  for_cells<T>(warp, instruction, instruction.count, tile, [](float& cell, const char* pointer) {
    T value;
    std::memcpy(&value, pointer, sizeof value);
    cell = widen(value);
  });
  write_fragment<T>(warp, instruction.operands.data(), instruction.count * kPerRegister<T>, cells_of(tile));
}

template <typename T>
void store_tile(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  Square tile;
  read_fragment<T>(warp, &instruction.operands[2], kElements, cells_of(tile));
  for_cells<T>(warp, instruction, 0, tile, [](float cell, char* pointer) {
    const T value = narrow<T>(cell);
    std::memcpy(pointer, &value, sizeof value);
  });
}

template <typename Factor>
constexpr int kFactorRegisters = std::same_as<Factor, Half> ? 8 : 4;

template <typename Factor, typename Sum>
void multiply(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  Square a, b, sums;
  const Slot* a_slots = &instruction.operands[kElements / kPerRegister<Sum>];
  read_fragment<Factor>(warp, a_slots, kElements, cells_of(a));
  read_fragment<Factor>(warp, a_slots + kFactorRegisters<Factor>, kElements, cells_of(b));
  read_fragment<Sum>(warp, a_slots + 2 * kFactorRegisters<Factor>, kElements, cells_of(sums));
  add_product(a, b, sums);
  write_fragment<Sum>(warp, instruction.operands.data(), kElements, cells_of(sums));
}

// The types are D and C for .f16 operands, and otherwise D, A, B and C.
void decode_tile_multiply(Form& form) {
  form.ignore({"row", "col"});  // Loading has dealt with them.
  const bool is_bfloat = form.take("bf16");
  const Type d = form.take_type(), c = form.take_type();
  if (c == kF32 && d == kF32 && is_bfloat) return form.use(multiply<BFloat16, float>, registers(24));
  if (c == kF32 && d == kF32) return form.use(multiply<Half, float>, registers(32));
  if (c == kF16 && d == kF16) return form.use(multiply<Half, Half>, registers(24));
  unsupported("mixed types");
}

void decode_transfer(Form& form, bool loads) {
  Instruction& instruction = form.instruction;
  const bool is_factor = !form.take_one_of({"a", "b"}).empty();
  form.ignore({"c", "d"});
  instruction.variant = form.take_one_of({"row", "col"}) == "col";
  instruction.space = form.take_space();
  with_float(form.take_type(), [&]<typename T>(T) {
    if constexpr (sizeof(T) <= 4) {
      instruction.count = is_factor ? kFactorRegisters<T> : kElements / kPerRegister<T>;
      const std::string fragment = registers(instruction.count);
      return loads ? form.use(load_tile<T>, fragment + "a+r") : form.use(store_tile<T>, "a+" + fragment + "r");
    }
    unsupported("doubles");
  });
}

}  // namespace

bool decode_wmma(Form& form) {
  if (form.opcode != "wmma") return false;
  if (!form.take("m16n16k16")) unsupported("an unknown shape");
  form.ignore({"sync", "aligned"});
  form.instruction.flow = Flow::kWarp;
  if (form.take("mma")) {
    decode_tile_multiply(form);
  } else {
    decode_transfer(form, form.take_one_of({"load", "store"}) == "load");
  }
  return true;
}

}  // namespace ptx
