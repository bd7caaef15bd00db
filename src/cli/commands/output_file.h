#pragma once

#include "checkpoint/store.h"
#include "config/config.h"

namespace nmt {

// A file that the user named for a command's results. They grow in NAME.partial, and take the name once they are whole.
// A pipe or a device is written at once. A name that ends in .gz or .zst gets such an archive.
class OutputFile {
 public:
  // Refuses one of `inputs`, a file that the configuration names, and a file of a model. With a `job`, which stands for
  // all that decides the results, it goes on from what the same job has left.
  OutputFile(std::string_view option, const Path& path, std::vector<Path> inputs, const Config& config,
             const Checkpoint& checkpoint, std::optional<uint64_t> job = std::nullopt);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  bool is_stream() const { return whole_path_.empty(); }
  bool can_resume() const { return job_.has_value(); }
  // Of the input.
  int64_t lines_done() const { return lines_done_; }

  void write(std::string_view text, int64_t input_lines = 0);
  void finish();

 private:
  void take_up_partial_file();

  Path named_path_;
  Path whole_path_;   // Empty where it is written at once.
  Path record_path_;  // Of the job and how far it has come. It also shows that the partial file is ours.
  std::unique_ptr<File> file_;
  std::optional<uint64_t> job_;
  int64_t lines_done_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace nmt
