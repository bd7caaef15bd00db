#include "io/byte_reader.h"

#include <zlib.h>
#include <zstd.h>

#include "base/error.h"

namespace nmt {

class Decompressor {
 public:
  struct Step {
    size_t consumed = 0;
    size_t produced = 0;
    bool at_archive_end = false;  // Another may follow.
    const char* error = nullptr;
  };

  Decompressor() = default;
  virtual ~Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  virtual const char* name() const = 0;
  virtual Step run(std::span<char> input, std::span<char> output) = 0;
};

namespace {

constexpr size_t kBlockBytes = 65536;

class Gzip : public Decompressor {
 public:
  Gzip() {
    constexpr int kExpectGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kExpectGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

  const char* name() const override { return "gzip"; }

  Step run(std::span<char> input, std::span<char> output) override {
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = output.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      return {.error = stream_.msg != nullptr ? stream_.msg : zError(status)};
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return {input.size() - stream_.avail_in, output.size() - stream_.avail_out, status == Z_STREAM_END};
  }

 private:
  z_stream stream_{};
};

class Zstd : public Decompressor {
 public:
  Zstd() : stream_(ZSTD_createDStream()) {
    if (stream_ == nullptr) throw std::bad_alloc();
  }
  ~Zstd() override { ZSTD_freeDStream(stream_); }

  const char* name() const override { return "zstd"; }

  Step run(std::span<char> input, std::span<char> output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t status = ZSTD_decompressStream(stream_, &to, &from);
    if (ZSTD_isError(status) != 0) return {.error = ZSTD_getErrorName(status)};
    return {from.pos, to.pos, status == 0};
  }

 private:
  ZSTD_DStream* stream_;
};

}  // namespace

ByteReader::ByteReader(const Path& path) : file_(path, File::Mode::kRead) {}

ByteReader::~ByteReader() = default;

bool ByteReader::read_input() {
  if (ended_) return false;
  const size_t kept = input_.size();
  input_.resize(kept + kBlockBytes);
  input_.resize(kept + file_.read_some({input_.data() + kept, kBlockBytes}));
  ended_ = input_.size() == kept;
  return !ended_;
}

void ByteReader::choose_format() {
  started_ = true;
  while (!shows_format(input_) && read_input()) continue;
  if (input_.starts_with("\x1f\x8b")) decompressor_ = std::make_unique<Gzip>();
  // The second is the skippable frame that pzstd starts with.
  if (input_.starts_with("\x28\xb5\x2f\xfd") || input_.starts_with("P*M\x18")) decompressor_ = std::make_unique<Zstd>();
}

bool ByteReader::append_to(std::string& bytes) {
  if (!started_) choose_format();
  if (input_.empty() && !output_pending_ && !read_input()) {
    if (!inside_archive_) return false;
    throw UserError("'{}' is a {} file that was cut short. Copy or download it again.", path().string(),
                    decompressor_->name());
  }
  if (!decompressor_) {
    bytes += input_;
    input_.clear();
    return true;
  }
  const size_t kept = bytes.size();
  bytes.resize(kept + kBlockBytes);
  const Decompressor::Step step = decompressor_->run(input_, {bytes.data() + kept, kBlockBytes});
  if (step.error != nullptr) {
    throw UserError("'{}' is a damaged {} file ({}). Copy or download it again, or unpack it yourself.",
                    path().string(), decompressor_->name(), step.error);
  }
  bytes.resize(kept + step.produced);
  input_.erase(0, step.consumed);
  inside_archive_ = !step.at_archive_end;
  output_pending_ = inside_archive_ && step.produced == kBlockBytes;
  return true;
}

}  // namespace nmt
