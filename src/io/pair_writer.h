#pragma once

#include <utility>

#include "base/files.h"
#include "base/units.h"
#include "io/text_pair.h"

namespace nmt {

// Writes two files with one sentence a line.
class PairWriter {
 public:
  explicit PairWriter(const std::pair<Path, Path>& files)
      : source_(files.first, File::Mode::kWrite), target_(files.second, File::Mode::kWrite) {}

  void add(const TextPair& pair) {
    unwritten_.source.append(pair.source).push_back('\n');
    unwritten_.target.append(pair.target).push_back('\n');
    if (std::ssize(unwritten_.source) + std::ssize(unwritten_.target) > kMiB) flush();
  }

  void finish() {
    flush();
    source_.sync();
    target_.sync();
  }

 private:
  void flush() {
    source_.write(std::exchange(unwritten_.source, {}));
    target_.write(std::exchange(unwritten_.target, {}));
  }

  File source_;
  File target_;
  TextPair unwritten_;
};

}  // namespace nmt
