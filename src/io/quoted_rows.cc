#include "io/quoted_rows.h"

#include <algorithm>
#include <utility>

namespace nmt {
namespace {

class QuotedRowParser {
 public:
  QuotedRowParser(LineQueue& lines, size_t first, const QuoteRules& rules)
      : lines_(lines), first_(first), rules_(rules), rest_(lines[first]) {}

  size_t parse(const CellVisitor& visit) {
    for (bool follows_quotes = false;; rest_.remove_prefix(1)) {
      if (follows_quotes && after_spaces().starts_with('"')) rest_ = after_spaces();
      follows_quotes = rest_.starts_with('"');
      std::string cell;
      if (!follows_quotes) {
        cell = rest_.substr(0, rest_.find(rules_.separator));
        rest_.remove_prefix(cell.size());
      } else if (!take_quoted_cell(cell)) {
        return 0;
      }
      visit(std::move(cell), follows_quotes);
      if (rest_.empty()) return line_count_;
    }
  }

 private:
  std::string_view after_spaces() const {
    return rules_.allows_spaces ? rest_.substr(std::min(rest_.find_first_not_of(' '), rest_.size())) : rest_;
  }

  bool take_quoted_cell(std::string& cell) {
    for (;; cell += '"') {  // Two quotes in a row stand for one.
      rest_.remove_prefix(1);
      if (!take_up_to_quote(cell)) return false;
      if (!rest_.starts_with('"')) break;
    }
    rest_ = after_spaces();
    return rest_.empty() || rest_.starts_with(rules_.separator);
  }

  bool take_up_to_quote(std::string& cell) {
    size_t quote = rest_.find('"');
    for (; quote == std::string_view::npos; quote = rest_.find('"')) {
      const bool is_too_long = line_count_ >= rules_.most_lines || added_bytes_ > LineReader::kMaxLineBytes;
      if (is_too_long || !lines_.has(first_ + line_count_ + 1)) return false;
      cell.append(rest_).push_back('\n');
      rest_ = lines_[first_ + line_count_++];
      added_bytes_ += rest_.size();
    }
    cell += rest_.substr(0, quote);
    rest_.remove_prefix(quote + 1);
    return true;
  }

  LineQueue& lines_;
  size_t first_;
  QuoteRules rules_;
  std::string_view rest_;
  size_t line_count_ = 1;
  size_t added_bytes_ = 0;
};

}  // namespace

bool LineQueue::has(size_t count) {
  for (std::string line; ahead_.size() < count && lines_.next(line);) ahead_.push_back(std::exchange(line, {}));
  return ahead_.size() >= count;
}

std::string LineQueue::take() {
  std::string line = std::move(ahead_.front());
  ahead_.pop_front();
  return line;
}

size_t parse_quoted_row(LineQueue& lines, size_t first, const QuoteRules& rules, const CellVisitor& visit) {
  return QuotedRowParser(lines, first, rules).parse(visit);
}

}  // namespace nmt
