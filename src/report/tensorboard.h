#pragma once

#include <map>
#include <string>

#include "base/files.h"

namespace nmt {

// One TensorBoard event file, for one start of a run. A failure to write is a warning.
class TensorBoardFile {
 public:
  // Tells TensorBoard to forget what earlier starts wrote from `first_step` on.
  TensorBoardFile(Folder model_dir, const Path& subfolder, int64_t first_step);

  void write(int64_t step, const std::map<std::string, double>& scalars);

 private:
  void append(const std::string& records);

  Folder model_dir_;
  Path path_;  // Within it.
  bool has_warned_ = false;
};

}  // namespace nmt
