#include "text/line_reader.h"

#include <zlib.h>

#include "base/error.h"
#include "base/units.h"
#include "base/utf8.h"

namespace nmt {
namespace {

constexpr size_t kBlockBytes = 65536;
constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

void refuse_other_formats(std::string_view start, const Path& path) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    throw UserError("'{}' is UTF-16 text. Save it as UTF-8.", path.string());
  }
  for (const std::string_view magic : {"PK\x03\x04", "\x28\xb5\x2f\xfd", "\xfd\x37zXZ", "BZh91AY"}) {
    if (start.starts_with(magic)) {
      throw UserError("'{}' is an archive or a document, not text. Use plain or gzip text.", path.string());
    }
  }
}

}  // namespace

LineReader::LineReader(const Path& path) : file_(path, File::Mode::kRead) {}

LineReader::~LineReader() {
  if (gzip_) inflateEnd(gzip_.get());
}

bool LineReader::read_input() {
  const size_t kept = input_.size();
  input_.resize(kept + kBlockBytes);
  input_.resize(kept + file_.read_some({input_.data() + kept, kBlockBytes}));
  return input_.size() > kept;
}

void LineReader::inspect_start() {
  started_ = true;
  if (input_ == kGzipMagic.substr(0, 1)) read_input();
  if (!input_.starts_with(kGzipMagic)) return;
  gzip_ = std::make_unique<z_stream>();
  constexpr int kExpectGzipHeader = 16;
  if (inflateInit2(gzip_.get(), MAX_WBITS + kExpectGzipHeader) != Z_OK) throw std::bad_alloc();
}

void LineReader::inflate_input() {
  const size_t kept = text_.size();
  text_.resize(kept + kBlockBytes);
  gzip_->next_in = reinterpret_cast<Bytef*>(input_.data());
  gzip_->avail_in = input_.size();
  gzip_->next_out = reinterpret_cast<Bytef*>(text_.data() + kept);
  gzip_->avail_out = kBlockBytes;
  const int status = inflate(gzip_.get(), Z_NO_FLUSH);
  if (status != Z_OK && status != Z_STREAM_END) {
    throw UserError("'{}' is a damaged gzip file, after line {}. Copy or download it again.", file_.path().string(),
                    format_count(lines_read_));
  }
  input_.erase(0, input_.size() - gzip_->avail_in);
  text_.resize(text_.size() - gzip_->avail_out);
  inside_gzip_member_ = status != Z_STREAM_END;
  if (!inside_gzip_member_) inflateReset(gzip_.get());  // Another member may follow.
}

bool LineReader::fill() {
  ended_ = ended_ || (input_.empty() && !read_input());
  if (ended_ && inside_gzip_member_) {
    throw UserError("'{}' is a gzip file that was cut short, after line {}. Copy or download it again.",
                    file_.path().string(), format_count(lines_read_));
  }
  if (ended_) return false;
  if (!started_) inspect_start();
  if (gzip_) {
    inflate_input();
  } else {
    text_ += input_;
    input_.clear();
  }
  if (lines_read_ == 0) refuse_other_formats(text_, file_.path());
  return true;
}

bool LineReader::next(std::string& line) {
  size_t end = text_.find('\n', consumed_);
  while (end == std::string::npos) {
    text_.erase(0, consumed_);
    consumed_ = 0;
    const size_t searched = text_.size();
    if (searched > kMaxLineBytes) {
      throw UserError("'{}', line {}: longer than {}. The file should hold one sentence a line.", file_.path().string(),
                      lines_read_ + 1, format_bytes(kMaxLineBytes));
    }
    if (!fill()) {
      if (text_.empty() || text_ == kByteOrderMark) return false;
      text_ += '\n';
    }
    end = text_.find('\n', searched);
  }
  std::string_view view(text_.data() + consumed_, end - consumed_);
  if (view.starts_with(kByteOrderMark)) view.remove_prefix(kByteOrderMark.size());
  if (view.ends_with('\r')) view.remove_suffix(1);
  line = view;
  consumed_ = end + 1;
  ++lines_read_;
  return true;
}

bool LineReader::would_wait() const {
  return text_.find('\n', consumed_) == std::string::npos && input_.empty() && file_.read_would_wait();
}

std::vector<std::string> read_text_lines(const Path& path) {
  LineReader reader(path);
  std::vector<std::string> lines;
  for (std::string line; reader.next(line);) {
    if (!utf8::is_valid(line)) {
      throw UserError("'{}', line {}: not UTF-8. Save the file as UTF-8.", path.string(), reader.lines_read());
    }
    lines.push_back(line);
  }
  return lines;
}

int64_t count_lines(const Path& path) {
  LineReader reader(path);
  std::string line;
  while (reader.next(line)) continue;
  return reader.lines_read();
}

void require_parallel(const Path& first, int64_t first_lines, const Path& second, int64_t second_lines) {
  if (first_lines == 0 || second_lines == 0) {
    throw UserError("'{}' is empty. It should hold one sentence a line.", (first_lines == 0 ? first : second).string());
  }
  if (first_lines != second_lines) {
    throw UserError(
        "'{}' has {} lines, but '{}' has {}. Line N of one must belong to line N of the other: look for lines that "
        "were added or removed on one side.",
        first.string(), format_count(first_lines), second.string(), format_count(second_lines));
  }
}

}  // namespace nmt
