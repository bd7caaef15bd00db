#pragma once

#include "backend/cpu/isa/storage.h"

// Copies parts of a GEMM's operands into the order in which its inner loop reads them.
//
// The unit is a 32-bit word: one float32, or with `Pairs` two bfloat16 that follow each other along the depth. Words
// are carried in float vectors either way, and only moved.
namespace nmt::kernels::NMT_ISA {

// Some lines of an operand, over a stretch of the depth.
struct OperandPart {
  OperandPart(const Operand& factor, int64_t first_line, int64_t line_count, int64_t first_step, int64_t step_count)
      : matrix(factor.lines_are_rows ? part_of(factor.matrix, first_line, first_step)
                                     : part_of(factor.matrix, first_step, first_line)),
        lines_are_rows(factor.lines_are_rows),
        lines(line_count),
        steps(step_count) {}

  Matrix matrix;
  bool lines_are_rows;
  int64_t lines;
  int64_t steps;
};

template <bool Pairs>
constexpr int64_t words_in(int64_t steps) {
  return Pairs ? (steps + 1) / 2 : steps;
}

// Reads words in the order in which they are stored, as rows(). Whatever lies outside the part is zero.
template <bool Pairs>
struct WordReader {
  OperandPart part;

  int64_t rows() const { return part.lines_are_rows ? part.lines : words_in<Pairs>(part.steps); }
  int64_t columns() const { return part.lines_are_rows ? words_in<Pairs>(part.steps) : part.lines; }

  // Whole rows and columns, which need no checks.
  int64_t whole_rows() const { return Pairs && !part.lines_are_rows ? part.steps / 2 : rows(); }
  int64_t whole_columns() const { return Pairs && part.lines_are_rows ? part.steps / 2 : columns(); }

  [[gnu::always_inline]] Floats whole(int64_t row, int64_t column) const {
    if constexpr (!Pairs) return kAll.load(part.matrix, row, column);
    const auto* halves = static_cast<const uint16_t*>(part.matrix.data);
    if (part.lines_are_rows) return WholeVector::read<Floats>(halves + row * part.matrix.stride + 2 * column);
    const uint16_t* even = halves + 2 * row * part.matrix.stride + column;
    return __builtin_bit_cast(Floats, extend(WholeVector::read<Halves>(even)) |
                                          extend(WholeVector::read<Halves>(even + part.matrix.stride)) << 16U);
  }

  [[gnu::always_inline]] Floats checked(int64_t row, int64_t column) const {
    if (row < whole_rows() && column + kLanes <= whole_columns()) return whole(row, column);
    return row < rows() && column < columns() ? at_edge(row, column) : Floats{};
  }

  [[gnu::noinline]] Floats at_edge(int64_t row, int64_t column) const {
    if constexpr (!Pairs) return FirstLanes{{columns() - column}}.load(part.matrix, row, column);
    const auto* halves = static_cast<const uint16_t*>(part.matrix.data);
    Bits words{};
    for (int64_t lane = 0; lane < smaller(kLanes, columns() - column); ++lane) {
      const int64_t line = part.lines_are_rows ? row : column + lane;
      const int64_t step = 2 * (part.lines_are_rows ? column + lane : row);
      const int64_t at = part.lines_are_rows ? line * part.matrix.stride + step : step * part.matrix.stride + line;
      const int64_t next = at + (part.lines_are_rows ? 1 : part.matrix.stride);
      words[lane] = halves[at] | (step + 1 < part.steps ? uint32_t{halves[next]} << 16U : 0U);
    }
    return __builtin_bit_cast(Floats, words);
  }
};

// Calls put(row, column, vector) for `rows` x `columns` words, which may run past the part.
template <bool Pairs, typename Put>
inline void copy_words(const WordReader<Pairs> reader, int64_t rows, int64_t columns, Put put) {
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t whole = row < reader.whole_rows() ? reader.whole_columns() : 0;
    int64_t column = 0;
    for (; column + kLanes <= whole; column += kLanes) put(row, column, reader.whole(row, column));
    for (; column < columns; column += kLanes) put(row, column, reader.checked(row, column));
  }
}

// The same for the transpose, in whole squares.
template <bool Pairs, typename Put>
inline void transpose_words(const WordReader<Pairs> reader, int64_t rows, int64_t columns, Put put) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    for (int64_t row = 0; row < rows; row += kLanes) {
      Floats square[kLanes];
      if (column + kLanes <= reader.whole_rows() && row + kLanes <= reader.whole_columns()) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < kLanes; ++i) square[i] = reader.whole(column + i, row);
      } else {
#pragma GCC unroll 16
        for (int64_t i = 0; i < kLanes; ++i) square[i] = reader.checked(column + i, row);
      }
      transpose(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < kLanes; ++i) put(row + i, column, square[i]);
    }
  }
}

}  // namespace nmt::kernels::NMT_ISA
