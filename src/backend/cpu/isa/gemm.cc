#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/packing.h"

// A blocked GEMM. A block of the right operand is packed into panels that stay in the second-level cache; a
// few rows of the left one stay in the first, and a tile of the result in registers. Packing widens 16-bit operands,
// and a tile is finished while it is hot, so neither needs a pass of its own. No work depends on having seen a shape.
namespace nmt::kernels::NMT_ISA {
namespace {

#ifdef __AMX_BF16__
constexpr bool kHasAmx = true;
#else
constexpr bool kHasAmx = false;
#endif

constexpr int kRegisterRows = 6;
template <bool Pairs>
constexpr int kTileRows = Pairs && kHasAmx ? 16 : kRegisterRows;
constexpr int kTileVectors = kRegisters / 8;
constexpr int64_t kPanel = kTileVectors * kLanes;  // A tile's columns.
constexpr int64_t kStrip = 48;                     // Rows that are transposed together: whole tiles, and whole squares.
constexpr int64_t kMostWords = 256;                // Of the depth, in a block.
constexpr int64_t kStripStride = kMostWords + kMaxLanes;
constexpr int64_t kRightWords = kLanes * 8192;
constexpr int64_t kSumWords = kLanes * 24576;  // For tiles that wait for more of the depth.
static_assert(kRightWords + kStrip * kStripStride + kSumWords <= kGemmScratch);

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

// The size of the fewest equal blocks, in whole units, that are no larger than `most`.
int64_t block_size(int64_t total, int64_t most, int64_t unit) {
  most = most / unit * unit;
  const int64_t blocks = (total + most - 1) / most;
  return round_up((total + blocks - 1) / blocks, unit);
}

struct LeftRows {
  const char* data;
  int64_t stride_bytes;
};

template <bool Pairs, int Rows = kRegisterRows>
[[gnu::noinline]] void multiply_tile(LeftRows left, const float* right, int64_t words, float* tile, bool is_first) {
  Floats sums[Rows][kTileVectors] = {};
#pragma GCC unroll 2
  for (int64_t word = 0; word < words; ++word, right += kPanel, left.data += sizeof(float)) {
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
      const Floats factor = splat(WholeVector::read<float>(left.data + r * left.stride_bytes));
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v)
        sums[r][v] = multiply_add<Pairs>(factor, kAll.load(right + v * kLanes), sums[r][v]);
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kTileVectors; ++v) {
      float* at = tile + r * kPanel + v * kLanes;
      kAll.store(at, is_first ? sums[r][v] : sums[r][v] + kAll.load(at));
    }
  }
}

void multiply_tile_in_float16(LeftRows left, const float* right, int64_t words, float* tile, bool is_first) {
  for (int64_t word = 0; word < words; word += kTensorCoreDepth) {
    multiply_tile<false>({left.data + word * sizeof(float), left.stride_bytes}, right + word * kPanel,
                         smaller(kTensorCoreDepth, words - word), tile, is_first && word == 0);
    for (int64_t at = 0; at < kRegisterRows * kPanel; at += kLanes)
      kAll.store(tile + at, from_float16(to_float16(kAll.load(tile + at))));
  }
}

#ifdef __AMX_BF16__
// Every tile register has 16 rows of 16 words while this exists.
struct AmxTiles {
  AmxTiles() {
    struct alignas(64) Shapes {
      uint8_t palette[16] = {1};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes kShapes;
    _tile_loadconfig(&kShapes);
  }
  ~AmxTiles() { _tile_release(); }
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;
};

// Registers 0 to 3 hold the sums, 4 the left rows, and 5 to 7 the right columns in turn. Their numbers must be
// literals.
template <>
[[gnu::noinline]] void multiply_tile<true, kTileRows<true>>(LeftRows left, const float* right, int64_t words,
                                                            float* tile, bool is_first) {
  constexpr int64_t kStride = kPanel * sizeof(float);
  asm volatile("" ::: "memory");  // GCC's tile intrinsics don't say what they read and write.
  if (is_first) {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
  } else {
    _tile_loadd(0, tile, kStride);
    _tile_loadd(1, tile + kLanes, kStride);
    _tile_loadd(2, tile + 2 * kLanes, kStride);
    _tile_loadd(3, tile + 3 * kLanes, kStride);
  }
  for (; words >= kLanes; words -= kLanes, right += kLanes * kPanel, left.data += kLanes * sizeof(float)) {
    _tile_loadd(4, left.data, left.stride_bytes);
    _tile_loadd(5, right, kStride);
    _tile_dpbf16ps(0, 4, 5);
    _tile_loadd(6, right + kLanes, kStride);
    _tile_dpbf16ps(1, 4, 6);
    _tile_loadd(7, right + 2 * kLanes, kStride);
    _tile_dpbf16ps(2, 4, 7);
    _tile_loadd(5, right + 3 * kLanes, kStride);
    _tile_dpbf16ps(3, 4, 5);
  }
  _tile_stored(0, tile, kStride);
  _tile_stored(1, tile + kLanes, kStride);
  _tile_stored(2, tile + 2 * kLanes, kStride);
  _tile_stored(3, tile + 3 * kLanes, kStride);
  asm volatile("" ::: "memory");
  constexpr int kRowsOfRest = 4;
  for (int r = 0; r < kTileRows<true> && words > 0; r += kRowsOfRest)
    multiply_tile<true, kRowsOfRest>({left.data + r * left.stride_bytes, left.stride_bytes}, right, words,
                                     tile + r * kPanel, false);
}
#endif

// Most tiles are whole and need no dropout. `Output` spares their loop the choice of type.
template <Type Output, int Rows>
void finish_plain_tile(const Activate& step, const float* tile, int64_t row, int64_t column) {
  const Matrix output{part_of(step.output, row, column).data, step.output.stride, Output};
  const Matrix residual = part_of(step.residual, row, column);
  const Floats floor = splat(step.activation == Activation::kRelu ? 0 : -__builtin_inff());
  Floats bias[kTileVectors] = {};
  for (int v = 0; v < kTileVectors && step.bias != nullptr; ++v) bias[v] = kAll.load(step.bias + column + v * kLanes);
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kTileVectors; ++v) {
      Floats value = larger(floor, kAll.load(tile + r * kPanel + v * kLanes) + bias[v]);  // Keeps a NaN.
      if (residual.data != nullptr) value += kAll.load(residual, r, v * kLanes);
      kAll.store(output, r, v * kLanes, value);
    }
  }
}

template <int Rows>
void finish_tile(const Activate& step, float* tile, int64_t row, int64_t column) {
  if (step.dropout.threshold == 0 && row + Rows <= step.rows && column + kPanel <= step.width) {
    if (step.output.type == Type::kFloat32) return finish_plain_tile<Type::kFloat32, Rows>(step, tile, row, column);
    if (step.output.type == Type::kFloat16) return finish_plain_tile<Type::kFloat16, Rows>(step, tile, row, column);
    return finish_plain_tile<Type::kBfloat16, Rows>(step, tile, row, column);
  }
  DropoutMask dropout = step.dropout;
  dropout.token_offset += static_cast<uint32_t>(row);
  activate({{tile, kPanel},
            step.bias != nullptr ? step.bias + column : nullptr,
            part_of(step.residual, row, column),
            part_of(step.output, row, column),
            smaller(Rows, step.rows - row),
            smaller(kPanel, step.width - column),
            step.activation,
            dropout,
            step.first_column + static_cast<uint32_t>(column)});
}

template <int Rows>
void prefetch_tile(const Matrix& matrix, int64_t row, int64_t column) {
  if (matrix.data == nullptr) return;
  const int64_t bytes = element_bytes(matrix.type);
  const char* start = static_cast<const char*>(part_of(matrix, row, column).data);
  for (int r = 0; r < Rows; ++r, start += matrix.stride * bytes) {
    for (int64_t at = 0; at < kPanel * bytes; at += kCacheLine) __builtin_prefetch(start + at, 1);
  }
}

struct Range {
  int64_t first;
  int64_t count;
};

// [panel, word, column], with so many words in a panel.
template <typename Word>
struct Panels {
  Word* data;
  int64_t words;
};

[[maybe_unused]] bool multiplies_pairs(const Gemm& job) {
  return job.left.matrix.type == Type::kBfloat16 && job.right.matrix.type == Type::kBfloat16;
}

template <bool Pairs>
class BlockedGemm {
 public:
  explicit BlockedGemm(const Gemm& job)
      : job_(job), right_(job.scratch), strip_(right_ + kRightWords), sums_(strip_ + kStrip * kStripStride) {}

  void run() const {
    const int64_t rows = job_.finish.rows;
    const int64_t columns = job_.finish.width;
    const int64_t block_words =
        block_size(words_in<Pairs>(job_.depth), kMostWords, job_.sums_in_float16 ? kTensorCoreDepth : kLanes);
    const int64_t block_depth = Pairs ? 2 * block_words : block_words;
    const int64_t block_columns = block_size(columns, kRightWords / block_words, kPanel);
    const int64_t block_rows = block_depth >= job_.depth ? rows : block_size(rows, kSumWords / block_columns, kStrip);
    for (int64_t row = 0; row < rows; row += block_rows) {
      for (int64_t column = 0; column < columns; column += block_columns) {
        for (int64_t step = 0; step < job_.depth; step += block_depth) {
          multiply_block({row, smaller(block_rows, rows - row)}, {column, smaller(block_columns, columns - column)},
                         {step, smaller(block_depth, job_.depth - step)});
        }
      }
    }
  }

  int64_t pack_whole_right(float* packed) const {
    if (packed != nullptr) pack_right({0, job_.finish.width}, {0, job_.depth}, {packed, whole_words()});
    return round_up(job_.finish.width, kPanel) * whole_words();
  }

 private:
  static constexpr int kRows = kTileRows<Pairs>;

  int64_t whole_words() const { return round_up_to_lanes(words_in<Pairs>(job_.depth)); }

  void pack_right(Range columns, Range steps, Panels<float> panels) const {
    const WordReader<Pairs> reader{{job_.right, columns.first, columns.count, steps.first, steps.count}};
    const auto put = [to = panels.data, panel_words = panels.words](int64_t word, int64_t column, Floats value) {
      kAll.store(to + (column & -kPanel) * panel_words + word * kPanel + (column & (kPanel - 1)), value);
    };
    if (job_.right.lines_are_rows) {
      transpose_words(reader, words_in<Pairs>(steps.count), round_up(columns.count, kPanel), put);
    } else {
      copy_words(reader, words_in<Pairs>(steps.count), round_up(columns.count, kPanel), put);
    }
  }

  Panels<const float> right_panels(Range columns, Range steps) const {
    if (job_.packed_right != nullptr) {
      const int64_t column = job_.finish.first_column + columns.first;
      return {job_.packed_right + column * whole_words() + words_in<Pairs>(steps.first) * kPanel, whole_words()};
    }
    const int64_t words = round_up_to_lanes(words_in<Pairs>(steps.count));
    pack_right(columns, steps, {right_, words});
    return {right_, words};
  }

  // As [row, word] in whole tiles: where they are if they are stored so, and otherwise packed.
  LeftRows left_rows(Range rows, Range steps) const {
    const WordReader<Pairs> reader{{job_.left, rows.first, rows.count, steps.first, steps.count}};
    const Matrix& stored = reader.part.matrix;
    if (job_.left.lines_are_rows && rows.count % kRows == 0 &&
        (Pairs ? steps.count % 2 == 0 : stored.type == Type::kFloat32)) {
      return {static_cast<const char*>(stored.data), stored.stride * element_bytes(stored.type)};
    }
    const auto put = [to = strip_](int64_t row, int64_t word, Floats value) {
      kAll.store(to + row * kStripStride + word, value);
    };
    if (job_.left.lines_are_rows) {
      copy_words(reader, round_up(rows.count, kRows), words_in<Pairs>(steps.count), put);
    } else {
      transpose_words(reader, round_up(rows.count, kRows), words_in<Pairs>(steps.count), put);
    }
    return {reinterpret_cast<const char*>(strip_), kStripStride * sizeof(float)};
  }

  void multiply_block(Range rows, Range columns, Range steps) const {
    const int64_t words = words_in<Pairs>(steps.count);
    const bool is_first = steps.first == 0;
    const bool is_last = steps.first + steps.count == job_.depth;
    const Activate& step = job_.finish;
    const Panels<const float> right = right_panels(columns, steps);
    float* tile = sums_;
    for (int64_t strip = rows.first; strip < rows.first + rows.count; strip += kStrip) {
      const int64_t strip_end = smaller(strip + kStrip, rows.first + rows.count);
      LeftRows left = left_rows({strip, strip_end - strip}, steps);
      for (int64_t row = strip; row < strip_end; row += kRows, left.data += kRows * left.stride_bytes) {
        for (int64_t offset = 0; offset < columns.count; offset += kPanel) {
          const int64_t column = columns.first + offset;
          if (column + kPanel <= row + job_.diagonal) continue;
          if (is_last) prefetch_tile<kRows>(step.output, row, column);
          if (is_last && step.residual.data != step.output.data) prefetch_tile<kRows>(step.residual, row, column);
          (job_.sums_in_float16
               ? multiply_tile_in_float16
               : multiply_tile<Pairs, kRows>)(left, right.data + offset * right.words, words, tile, is_first);
          if (is_last) finish_tile<kRows>(step, tile, row, column);
          if (!is_first || !is_last) tile += kRows * kPanel;
        }
      }
    }
  }

  const Gemm& job_;
  float* right_;
  float* strip_;
  float* sums_;
};

}  // namespace

void gemm(const Gemm& job) {
  if constexpr (kMultipliesBfloat16) {
    if (multiplies_pairs(job)) {
#ifdef __AMX_BF16__
      const AmxTiles tiles;
#endif
      return BlockedGemm<true>(job).run();
    }
  }
  BlockedGemm<false>(job).run();
}

int64_t pack_whole_right(const Gemm& job, float* packed) {
  if constexpr (kMultipliesBfloat16) {
    if (multiplies_pairs(job)) return BlockedGemm<true>(job).pack_whole_right(packed);
  }
  return BlockedGemm<false>(job).pack_whole_right(packed);
}

// The squares on the diagonal are whole already, since each lies within a tile's columns.
void mirror(const Matrix matrix, int64_t size) {
  for (int64_t row = 0; row + kLanes < size; row += kLanes) {
    for_each_vector(size - row - kLanes, [&](int64_t at, auto lanes) {
      const int64_t column = row + kLanes + at;
      Floats square[kLanes];
      for (int64_t i = 0; i < kLanes; ++i) square[i] = lanes.load(matrix, row + i, column);
      transpose(square);
      for (int64_t i = 0; i < smaller(kLanes, size - column); ++i) kAll.store(matrix, column + i, row, square[i]);
    });
  }
}

}  // namespace nmt::kernels::NMT_ISA
