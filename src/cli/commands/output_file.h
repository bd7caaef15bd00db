#pragma once

#include "checkpoint/store.h"
#include "config/config.h"

namespace nmt {

// A file that the user named for a command's results. It keeps what it holds until there is something to write.
class OutputFile {
 public:
  // Refuses one of `inputs`, a file that the configuration names, and a file of a model.
  OutputFile(std::string_view option, const Path& path, std::vector<Path> inputs, const Config& config,
             const Checkpoint& checkpoint);

  void write(std::string_view text);

 private:
  std::unique_ptr<File> file_;
  bool is_emptied_ = false;
};

}  // namespace nmt
