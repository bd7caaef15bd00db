#include "clean/kept_pairs.h"

#include "io/pair_reader.h"

namespace nmt {
namespace {

class SideOfRows {
 public:
  SideOfRows(const ParallelFiles& files, std::string TextPair::* side) : reader_(files), side_(side) {}

  // Puts its next line into `row`, if that comes before the row `end`.
  bool take(int64_t end, Row& row) {
    TextPair pair;
    if (has_ended_ || reader_.pairs_read() >= end) return false;
    has_ended_ = !reader_.next(pair);
    if (has_ended_) return false;
    row.pair.*side_ = std::move(pair.*side_);
    row.pair.has_two_columns = row.pair.has_two_columns && pair.has_two_columns;
    if (row.line == 0) row.line = reader_.line();
    return true;
  }

 private:
  PairReader reader_;
  std::string TextPair::* side_;
  bool has_ended_ = false;
};

}  // namespace

void KeptPairs::for_each_row(const std::function<void(Row&)>& visit) const {
  if (stretches.empty()) {
    PairReader reader(files);
    for (Row row; reader.next(row.pair); visit(row)) row.line = reader.line();
    return;
  }
  SideOfRows sources(files, &TextPair::source);
  SideOfRows targets(files, &TextPair::target);
  const auto read_until = [&](int64_t end, int64_t shift, bool is_in_doubt) {
    while (true) {
      Row row{.is_in_doubt = is_in_doubt};
      const bool has_source = sources.take(end, row);
      if (!targets.take(end + shift, row) && !has_source) return;
      visit(row);
    }
  };
  for (const Stretch& stretch : stretches) {
    read_until(stretch.begin, stretch.shift, true);
    read_until(stretch.end, stretch.shift, false);
  }
  read_until(INT64_MAX, 0, true);
}

void KeptPairs::for_each(const std::function<void(const TextPair&)>& visit) const {
  size_t number = 0;
  for_each_row([&](const Row& row) {
    if (number >= is_rejected.size() || !is_rejected[number]) visit(row.pair);
    ++number;
  });
}

std::vector<KeptPairs> all_pairs_of(const std::vector<ParallelFiles>& corpora) {
  std::vector<KeptPairs> all;
  all.reserve(corpora.size());
  for (const ParallelFiles& files : corpora) all.push_back({files});
  return all;
}

}  // namespace nmt
