#include "backend/cpu/listed_tokens.h"

#include "backend/cpu/partition.h"
#include "backend/raw_views.h"
#include "base/units.h"

namespace nmt {

bool top_listed_tokens(const kernels::KernelSet& kernels, const Tensor& states, const Tensor& table, const Tensor& bias,
                       const TokenLists& lists, const RankedTokens& top) {
  constexpr int64_t kRowsAtOnce = 4;
  const int64_t count = top.ids.size(1);
  int64_t longest = 0;
  for (size_t i = 1; i < lists.offsets.size(); ++i) {
    if (lists.offsets[i] - lists.offsets[i - 1] < count) return false;
    longest = std::max<int64_t>(longest, lists.offsets[i] - lists.offsets[i - 1]);
  }
  const Partition parts(divide_rounding_up(states.size(0), kRowsAtOnce), longest * states.size(1));
  const Tensor scratch = bias.new_empty({parts.count(), kRowsAtOnce * longest});
  const Tensor no_bias = bias.new_zeros({longest});
  // Neighbouring rows of one list.
  const auto rank_rows = [&](int64_t first, int64_t rows, float* logits) {
    const int32_t list = lists.list_of_row[first];
    const int32_t* ids = &lists.ids[lists.offsets[list]];
    const int64_t listed = lists.offsets[list + 1] - lists.offsets[list];
    kernels.listed_logits(
        {rows_from(states, first), rows_from(table), row_of(bias), ids, logits, rows, listed, states.size(1)});
    for (int64_t row = first; row < first + rows; ++row, logits += listed) {
      const std::span best(top.ids.data_ptr<int32_t>() + row * count, count);
      kernels.top_log_probabilities(
          {logits, row_of(no_bias), row_of(top.log_probabilities, row), best.data(), listed, count});
      for (int32_t& place : best) place = ids[place];
    }
  };
  parts.run([&](int64_t part, int64_t first_group, int64_t groups) {
    const int64_t end = std::min(states.size(0), (first_group + groups) * kRowsAtOnce);
    for (int64_t first = first_group * kRowsAtOnce, next = first; first < end; first = next) {
      while (next < std::min(end, first + kRowsAtOnce) && lists.list_of_row[next] == lists.list_of_row[first]) ++next;
      rank_rows(first, next - first, row_of(scratch, part));
    }
  });
  return true;
}

}  // namespace nmt
