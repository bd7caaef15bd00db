#include "translate/line_alignment.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/utf8.h"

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

void LineAlignment::measure(const TextPipeline& pipeline, TokenSpan source, TokenSpan target) {
  const auto add_ends = [](const Tokenizer& tokenizer, TokenSpan ids, std::vector<size_t>& ends) {
    for (const TokenId id : ids) {
      const std::u32string token = utf8::decode(tokenizer.vocabulary().tokens()[id]);
      ends.push_back(ends.back() + token.size() - std::ranges::count(token, U'▁'));
    }
  };
  add_ends(pipeline.source, source, source_ends_);
  add_ends(pipeline.target, target, target_ends_);
}

std::vector<Link> LineAlignment::links() const {
  const auto middle = [](const std::vector<size_t>& ends, size_t token) {
    return static_cast<double>(ends[token] + ends[token + 1]) /
           static_cast<double>(2 * std::max<size_t>(ends.back(), 1));
  };
  std::vector<Link> links;
  for (const size_t column : strongest()) {
    if (column + 1 >= source_ends_.size() || links.size() + 1 >= target_ends_.size()) break;
    links.push_back({middle(source_ends_, column), middle(target_ends_, links.size())});
  }
  return links;
}

std::string LineAlignment::field(AlignmentFormat format) const {
  return format == AlignmentFormat::kNone ? "" : " ||| " + text(format);
}

std::string LineAlignment::text(AlignmentFormat format) const {
  std::vector<std::string> parts;
  if (format == AlignmentFormat::kHard) {
    for (const size_t column : strongest()) parts.push_back(fmt::format("{}-{}", column, parts.size()));
    return fmt::format("{}", fmt::join(parts, " "));
  }
  for (const auto& [first, weights] : rows_) {
    std::vector<float> all(columns_);
    std::ranges::copy(weights, &all[first]);
    parts.push_back(fmt::format("{:f}", fmt::join(all, " ")));
  }
  return fmt::format("{}", fmt::join(parts, " ; "));
}

}  // namespace nmt
