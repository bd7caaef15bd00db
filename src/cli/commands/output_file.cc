#include "cli/commands/output_file.h"

#include "base/error.h"
#include "base/json.h"
#include "io/packing.h"
#include "run/model_dir.h"

namespace nmt {

OutputFile::OutputFile(std::string_view option, const Path& path, std::vector<Path> inputs, const Config& config,
                       const Checkpoint& checkpoint, std::optional<uint64_t> job)
    : named_path_(path) {
  inputs.insert(inputs.end(), config.named_files.begin(), config.named_files.end());
  std::error_code pruned;
  for (const auto& entry : std::filesystem::directory_iterator(checkpoint.folder, pruned)) {
    if (entry.is_regular_file(pruned) && entry.hard_link_count(pruned) > 1) inputs.push_back(entry.path());
  }
  refuse_overwriting(option, path, inputs);
  const Path real = weakly_canonical(absolute(path), pruned);
  const bool is_stream = path == "-" || path == "/dev/stdout" || path == "/dev/stderr" ||
                         path.string().starts_with("/dev/fd/") || path.string().starts_with("/proc/");
  const bool is_there = exists(real, pruned);
  // This also refuses one that is read-only.
  if (is_stream || is_there) file_ = std::make_unique<File>(path, is_stream ? File::Mode::kWrite : File::Mode::kAppend);
  if (is_stream || (is_there && !is_regular_file(real))) return;
  whole_path_ = real;
  record_path_ = real.parent_path() / ("." + real.filename().string() + ".progress");
  job_ = job;
  const Path partial = real.string() + ".partial";
  refuse_overwriting(option, partial, inputs);
  if (exists(partial, pruned) && !exists(record_path_, pruned))
    throw UserError("'{}' is in the way of the unfinished results. Move it, or choose another name.", partial.string());
  file_ = std::make_unique<File>(partial, File::Mode::kAppend);
  if (!file_->try_lock())
    throw UserError("another nmt-train is writing '{}'. Wait for it, or choose another name.", path.string());
  if (is_there) permissions(partial, status(real).permissions(), pruned);
  take_up_partial_file();
}

// One that has nothing is of no use to anyone.
OutputFile::~OutputFile() {
  if (whole_path_.empty() || bytes_ > 0) return;
  std::error_code ignored;
  remove(file_->path(), ignored);
  remove(record_path_, ignored);
}

// The record follows each block to the disk, so the file may be longer than it says, but not shorter.
void OutputFile::take_up_partial_file() {
  const Json record = exists(record_path_) ? parse_json(read_file(record_path_, kMaxSettingsBytes)) : Json();
  if (job_ && record.is_object() && !fails_checksum(record) && record.value("job", Json()) == *job_ &&
      record.value("bytes", UINT64_MAX) <= file_size(file_->path())) {
    lines_done_ = record.value("lines", int64_t{0});
    bytes_ = record.value("bytes", uint64_t{0});
  } else {
    replace_file(record_path_, "{}");
  }
  resize_file(file_->path(), bytes_);
}

void OutputFile::write(std::string_view text, int64_t input_lines) {
  const std::string bytes = packed_for(named_path_, text);
  file_->write(bytes);
  bytes_ += bytes.size();
  lines_done_ += input_lines;
  if (!job_) return;
  file_->sync();
  replace_file(record_path_, dump_with_checksum({{"job", *job_}, {"lines", lines_done_}, {"bytes", bytes_}}));
}

void OutputFile::finish() {
  if (bytes_ == 0) write("");  // An empty archive has a header.
  if (whole_path_.empty()) return;
  file_->sync();
  rename_durably(file_->path(), whole_path_);
  remove(record_path_);
  whole_path_.clear();
}

}  // namespace nmt
