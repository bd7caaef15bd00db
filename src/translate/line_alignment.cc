#include "translate/line_alignment.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace nmt {

void LineAlignment::add(const Alignment& whole, const EncodedLine& source, size_t target_prefix) {
  for (size_t row = target_prefix; row + 1 < whole.size() && !source.line().empty(); ++row) {
    const std::span own = std::span(whole[row]).subspan(source.line_begin, source.line().size());
    rows_.push_back({columns_, {own.begin(), own.end()}});
  }
  columns_ += source.line().size();
}

std::vector<size_t> LineAlignment::strongest() const {
  std::vector<size_t> columns;
  columns.reserve(rows_.size());
  for (const auto& [first, weights] : rows_)
    columns.push_back(first + (std::ranges::max_element(weights) - weights.begin()));
  return columns;
}

std::string LineAlignment::field(AlignmentFormat format) const {
  if (format == AlignmentFormat::kNone) return "";
  std::vector<std::string> parts;
  if (format == AlignmentFormat::kHard) {
    for (const size_t column : strongest()) parts.push_back(fmt::format("{}-{}", column, parts.size()));
    return fmt::format(" ||| {}", fmt::join(parts, " "));
  }
  for (const auto& [first, weights] : rows_) {
    std::vector<float> all(columns_);
    std::ranges::copy(weights, &all[first]);
    parts.push_back(fmt::format("{:f}", fmt::join(all, " ")));
  }
  return fmt::format(" ||| {}", fmt::join(parts, " ; "));
}

}  // namespace nmt
