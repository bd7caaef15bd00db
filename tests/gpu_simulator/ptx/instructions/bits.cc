// Logic, shifts and bit fields.
#include <algorithm>
#include <functional>

#include "ptx/instructions/lanewise.h"

namespace ptx {
namespace {

template <typename T>
constexpr uint32_t kBits = 8 * sizeof(T);

uint64_t low_bits(uint32_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

template <typename T>
T shift_right(T value, uint32_t count) {
  if (count < kBits<T>) return value >> count;
  return std::is_signed_v<T> ? value >> (kBits<T> - 1) : 0;
}

template <typename T>
T extract_field(T value, uint8_t start, uint8_t length) {
  const uint64_t field = shift_right(value, start) & low_bits(length);
  const bool is_negative = std::is_signed_v<T> && length > 0 && (shift_right(value, start + length - 1) & 1) != 0;
  return is_negative ? field | ~low_bits(length) : field;
}

template <typename T>
T insert_field(T field, T into, uint8_t start, uint8_t length) {
  if (start >= kBits<T>) return into;
  const T mask = low_bits(length) << start;
  return (into & ~mask) | (field << start & mask);
}

// The place of the highest bit that differs from the sign, or -1.
template <typename T>
uint32_t highest_bit(T value) {
  if constexpr (std::is_signed_v<T>) value = value < 0 ? ~value : value;
  return std::bit_width(static_cast<uint64_t>(value)) - 1;
}

template <typename T>
T reverse_bits(T value) {
  T reversed = 0;
  for (uint32_t bit = 0; bit < kBits<T>; ++bit) reversed = reversed << 1 | (value >> bit & 1);
  return reversed;
}

uint64_t join(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

// Each digit of the selector picks one of eight bytes. Its top bit asks for only that byte's sign.
uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const int8_t byte = join(low, high) >> 8 * (selector & 7);
    result |= uint32_t{static_cast<uint8_t>((selector & 8) != 0 ? byte >> 7 : byte)} << 8 * i;
  }
  return result;
}

uint32_t look_up_logic(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

template <typename Join>
void join_predicates(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.set_predicate(instruction[0], lanes, Join{}(warp.predicate(instruction[1]), warp.predicate(instruction[2])));
}

bool decode_logic(Form& form, Type type) {
  const std::string_view op = form.opcode;
  if (type.is_predicate()) {
    if (op == "not") form.add('p', kTrue);
    form.use(op == "and"  ? join_predicates<std::bit_and<>>
             : op == "or" ? join_predicates<std::bit_or<>>
                          : join_predicates<std::bit_xor<>>,
             "ppp");
    return true;
  }
  if (op == "and") return use_lanewise(form, [](uint64_t a, uint64_t b) { return a & b; });
  if (op == "or") return use_lanewise(form, [](uint64_t a, uint64_t b) { return a | b; });
  if (op == "xor") return use_lanewise(form, [](uint64_t a, uint64_t b) { return a ^ b; });
  return use_lanewise(form, [](uint64_t a) { return ~a; });
}

bool decode_only_32_bits(Form& form) {
  using U = uint32_t;
  if (form.opcode == "prmt") return use_lanewise(form, [](U a, U b, U c) { return permute_bytes(a, b, c); });
  if (form.opcode == "lop3")
    return use_lanewise(form, [](U a, U b, U c, U table) { return look_up_logic(a, b, c, table); });
  const bool wraps = form.take_one_of({"wrap", "clamp"}) == "wrap";
  if (form.opcode == "bmsk") {
    if (wraps) return use_lanewise(form, [](U start, U length) -> U { return low_bits(length % 32) << start % 32; });
    return use_lanewise(form, [](U start, U length) -> U { return low_bits(length) << std::min(start, 32U); });
  }
  if (form.take_one_of({"l", "r"}) == "l") {
    if (wraps) return use_lanewise(form, [](U a, U b, U n) -> U { return join(a, b) << n % 32 >> 32; });
    return use_lanewise(form, [](U a, U b, U n) -> U { return join(a, b) << std::min(n, 32U) >> 32; });
  }
  if (wraps) return use_lanewise(form, [](U a, U b, U n) -> U { return join(a, b) >> n % 32; });
  return use_lanewise(form, [](U a, U b, U n) -> U { return join(a, b) >> std::min(n, 32U); });
}

template <typename T>
bool decode_typed_bits(Form& form) {
  using Unsigned = std::make_unsigned_t<T>;
  const std::string_view op = form.opcode;
  if (op == "shl") return use_lanewise(form, [](T a, uint32_t n) -> T { return n < kBits<T> ? a << n : 0; });
  if (op == "shr") return use_lanewise(form, [](T a, uint32_t n) { return shift_right(a, n); });
  if constexpr (sizeof(T) >= 4) {
    if (op == "bfe") return use_lanewise(form, [](T a, uint8_t at, uint8_t n) { return extract_field(a, at, n); });
    if (op == "bfi")
      return use_lanewise(form, [](T a, T b, uint8_t at, uint8_t n) { return insert_field(a, b, at, n); });
    if (op == "bfind" && form.take("shiftamt"))
      return use_lanewise(form, [](T a) { return highest_bit(a) == ~0U ? ~0U : kBits<T> - 1 - highest_bit(a); });
    if (op == "bfind") return use_lanewise(form, [](T a) { return highest_bit(a); });
    if (op == "brev") return use_lanewise(form, [](Unsigned a) { return reverse_bits(a); });
    if (op == "clz") return use_lanewise(form, [](Unsigned a) { return std::countl_zero(a); });
    if (op == "popc") return use_lanewise(form, [](Unsigned a) { return std::popcount(a); });
  }
  unsupported("too narrow a type");
}

}  // namespace

bool decode_bits(Form& form) {
  if (form.is_one_of({"and", "or", "xor", "not"})) return decode_logic(form, form.take_type());
  if (form.is_one_of({"prmt", "lop3", "bmsk", "shf"})) return form.take("b32") && decode_only_32_bits(form);
  if (!form.is_one_of({"shl", "shr", "bfe", "bfi", "bfind", "brev", "clz", "popc"})) return false;
  return with_integer(form.take_type(), [&]<typename T>(T) { return decode_typed_bits<T>(form); });
}

}  // namespace ptx
