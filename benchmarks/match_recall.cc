// Compares the memory's index with an exhaustive search: match_recall MEMORY.tsv SOURCES
#include <fmt/format.h>

#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "base/stopwatch.h"
#include "io/line_reader.h"
#include "matches/translation_memory.h"
#include "text/placeholder_kinds.h"

namespace nmt {
namespace {

double closeness_of(const MatchWords& one, const MatchWords& other, std::vector<size_t>& row) {
  row.resize(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const uint32_t word : one) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < other.size(); ++j)
      diagonal =
          std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + (word != other[j] ? 1 : 0)}));
  }
  const size_t longer = std::max(one.size(), other.size());
  return static_cast<double>(longer - row.back()) / static_cast<double>(longer);
}

// 0 if none is close enough to be used. Only a unit whose length rules it out is skipped.
double closest_of_all(const MatchWords& line, const std::vector<MatchWords>& units) {
  double best = 0;
  std::vector<size_t> row;
  for (const MatchWords& unit : units) {
    const auto [shorter, longer] = std::minmax({line.size(), unit.size()});
    if (shorter > 0 &&
        static_cast<double>(shorter) / static_cast<double>(longer) >= std::max(best, kLeastClosenessToUse))
      best = std::max(best, closeness_of(line, unit, row));
  }
  return best >= kLeastClosenessToUse ? best : 0;
}

std::vector<MatchWords> words_of_first_column(const Path& file) {
  const Masker masker(with_usual_kinds({}));
  const std::vector<std::string> rows = read_text_lines(file);
  std::vector<MatchWords> words(rows.size());
  parallel_for(rows.size(), 2,
               [&](size_t i) { words[i] = words_to_match(masker.mask(rows[i].substr(0, rows[i].find('\t'))).text); });
  return words;
}

}  // namespace
}  // namespace nmt

int main(int count, char** arguments) try {
  using namespace nmt;
  if (count != 3) throw std::invalid_argument("usage: match_recall MEMORY.tsv SOURCES");
  const std::vector<MatchWords> units = words_of_first_column(arguments[1]);
  const std::vector<MatchWords> lines = words_of_first_column(arguments[2]);
  const MatchIndex index(units);
  std::vector<double> found(lines.size());
  const Stopwatch stopwatch;
  for (size_t i = 0; i < lines.size(); ++i)
    found[i] = index.closest(lines[i], {}, kLeastClosenessToUse).value_or(Match{}).closeness;
  const double milliseconds = 1000 * stopwatch.seconds() / static_cast<double>(lines.size());
  std::atomic<int> with_match = 0;
  std::atomic<int> missed = 0;
  parallel_for(lines.size(), 2, [&](size_t i) {
    const double best = closest_of_all(lines[i], units);
    with_match += best > 0 ? 1 : 0;
    missed += found[i] < best ? 1 : 0;
  });
  fmt::print(
      "Of {} lines, {} have a match among {} units. The index misses the closest for {}, and takes {:.2f} ms a line.\n",
      lines.size(), with_match.load(), units.size(), missed.load(), milliseconds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
