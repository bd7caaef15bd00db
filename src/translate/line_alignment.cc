#include "translate/line_alignment.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace nmt {

Alignment between_texts(const Alignment& whole, const EncodedLine& source, size_t target_prefix) {
  Alignment part;
  for (size_t row = target_prefix; row + 1 < whole.size(); ++row) {
    const std::span columns = std::span(whole[row]).subspan(source.line_begin, source.line().size());
    part.emplace_back(columns.begin(), columns.end());
  }
  return part;
}

void append_alignment(Alignment& line, size_t earlier_columns, const Alignment& sentence) {
  for (const std::vector<float>& row : sentence) {
    std::vector<float>& longer = line.emplace_back(earlier_columns);
    longer.insert(longer.end(), row.begin(), row.end());
  }
  for (std::vector<float>& row : line) row.resize(line.back().size());
}

std::string with_unknowns_replaced(TokenSpan tokens, const Alignment& alignment, const TextPipeline& pipeline,
                                   std::string_view source) {
  const Vocabulary& vocabulary = pipeline.target.vocabulary();
  const std::vector<std::string> words = pipeline.source.split(source);  // A typed tag may be split otherwise.
  std::vector<std::string> written;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const int64_t from_end = alignment[i].end() - std::ranges::max_element(alignment[i]);
    const bool replaces = tokens[i] == vocabulary.unknown_id() && from_end > 0 && from_end <= std::ssize(words);
    written.push_back(replaces ? words.end()[-from_end] : vocabulary.tokens()[tokens[i]]);
  }
  return pipeline.target.join(written);
}

std::string alignment_field(const Alignment& alignment, AlignmentFormat format) {
  if (format == AlignmentFormat::kNone) return "";
  std::vector<std::string> rows;
  for (const std::vector<float>& row : alignment) {
    if (row.empty()) continue;
    rows.push_back(format == AlignmentFormat::kSoft
                       ? fmt::format("{:f}", fmt::join(row, " "))
                       : fmt::format("{}-{}", std::ranges::max_element(row) - row.begin(), rows.size()));
  }
  return fmt::format(" ||| {}", fmt::join(rows, format == AlignmentFormat::kSoft ? " ; " : " "));
}

}  // namespace nmt
