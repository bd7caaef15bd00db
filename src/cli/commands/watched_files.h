#pragma once

#include <mutex>

#include "eval/client_files.h"

namespace nmt {

// A model's glossary and memory, which follow their files.
class WatchedFiles {
 public:
  // Reads both, and refuses a broken one. The arguments must outlive it.
  WatchedFiles(const Config& config, const ModelDescription& model, const TranslateOptions& options);

  // Reads what has changed, and has then stayed the same since the call before. Only one thread may call it.
  void refresh();

  // These two are safe from any thread.
  ClientWords current() const;
  Json describe() const;

 private:
  struct Watched {
    const char* kind;
    InferConfig config;  // With only this one.
    std::vector<Path> files;
    uint64_t stamp_read = 0;
    uint64_t stamp_seen = 0;
    std::string fault;  // Of the files as they are now.
  };

  void read(Watched& watched);

  const Config& config_;
  const ModelDescription& model_;
  const TranslateOptions& options_;
  mutable std::mutex mutex_;  // For the words and the faults.
  std::vector<Watched> watched_;
  ClientWords words_;
};

}  // namespace nmt
