#include "cli/commands/output_file.h"

#include "run/model_dir.h"

namespace nmt {

OutputFile::OutputFile(std::string_view option, const Path& path, std::vector<Path> inputs, const Config& config,
                       const Checkpoint& checkpoint) {
  inputs.insert(inputs.end(), config.named_files.begin(), config.named_files.end());
  std::error_code pruned;
  for (const auto& entry : std::filesystem::directory_iterator(checkpoint.folder, pruned)) {
    if (entry.is_regular_file(pruned) && entry.hard_link_count(pruned) > 1) inputs.push_back(entry.path());
  }
  refuse_overwriting(option, path, inputs);
  file_ = std::make_unique<File>(path, File::Mode::kAppend);
}

void OutputFile::write(std::string_view text) {
  if (!std::exchange(is_emptied_, true) && file_->path() != "-" && is_regular_file(file_->path()))
    resize_file(file_->path(), 0);
  file_->write(text);
}

}  // namespace nmt
