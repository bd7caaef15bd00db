#include "io/line_reader.h"

#include "base/error.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/documents.h"

namespace nmt {
namespace {

constexpr int64_t kMostLinesInMemory = 20'000'000;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string_view without_marks(std::string_view line) {
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

}  // namespace

bool LineReader::fill() {
  std::string block;
  if (decoder_) {
    const bool has_more = bytes_.append_to(block);
    decoder_->append(block, !has_more, text_);
    return has_more;
  }
  while (!shows_format(block) && bytes_.append_to(block)) continue;
  if (content_ == Content::kToTranslate) refuse_document_to_translate(block, path());
  refuse_binary(block, path());
  decoder_.emplace(marked_encoding(block), path()).append(block, false, text_);
  has_mark_ = text_.starts_with(kByteOrderMark);
  if (content_ == Content::kSentences) refuse_document(without_marks(text_), path());
  if (content_ == Content::kToTranslate) refuse_document_to_translate(without_marks(text_), path());
  return true;
}

// For a file in which no LF was found.
void LineReader::refuse_carriage_returns() const {
  const size_t first = text_.find('\r');
  if (lines_read_ > 0 || first == std::string::npos || text_.find_first_not_of('\r', first) == std::string::npos)
    return;
  throw UserError(
      "'{}' ends its lines with CR (carriage return) alone, as old Macs did. Save it with Unix (LF) or Windows (CRLF) "
      "line endings.",
      path().string());
}

bool LineReader::next(std::string& line) {
  size_t end = text_.find('\n', consumed_);
  while (end == std::string::npos) {
    text_.erase(0, consumed_);
    consumed_ = 0;
    const size_t searched = text_.size();
    if (searched > kMaxLineBytes) {
      refuse_carriage_returns();
      throw UserError("'{}', line {}: longer than the limit of {}. The file should hold one sentence a line.",
                      path().string(), lines_read_ + 1, format_bytes(kMaxLineBytes));
    }
    if (!fill()) {
      if (without_marks(text_).empty()) return false;
      refuse_carriage_returns();
      text_ += '\n';
    }
    end = text_.find('\n', searched);
  }
  std::string_view view = without_marks({text_.data() + consumed_, end - consumed_});
  while (view.ends_with('\r')) view.remove_suffix(1);
  line = view;
  consumed_ = end + 1;
  ++lines_read_;
  return true;
}

bool LineReader::would_wait() const { return text_.find('\n', consumed_) == std::string::npos && bytes_.would_wait(); }

bool InvalidLines::check(std::string_view line, int64_t number) {
  if (utf8::is_valid(line)) return true;
  if (count_++ == 0) first_ = number;
  return false;
}

std::vector<std::string> read_text_lines(const Path& path, int64_t most_bytes, LineReader::Content content) {
  LineReader reader(path, content);
  InvalidLines invalid;
  std::vector<std::string> lines;
  int64_t bytes = 0;
  for (std::string line; reader.next(line);) {
    bytes += std::ssize(line) + 1;
    if (reader.lines_read() > kMostLinesInMemory) {
      throw UserError("'{}' has over {} lines, the limit for a file of its kind. Check that it is the right file.",
                      path.string(), format_count(kMostLinesInMemory));
    }
    if (bytes > most_bytes) {
      throw UserError("'{}' is larger than {}, the limit for a file of its kind. Check that it is the right file.",
                      path.string(), format_bytes(most_bytes));
    }
    invalid.check(line, reader.lines_read());
    lines.push_back(line);
  }
  if (invalid.count() > 0) invalid.refuse(path);
  return lines;
}

}  // namespace nmt
