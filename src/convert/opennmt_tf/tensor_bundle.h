#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"

namespace nmt::tf {

// A TensorFlow checkpoint, read as data: PREFIX.index, a table in LevelDB's format that says where each tensor lies,
// and the files PREFIX.data-N-of-M. Every block and tensor is checked against its checksum.
class TensorBundle {
 public:
  static constexpr int64_t kMostIndexBytes = int64_t{64} << 20U;
  static constexpr size_t kMostTensors = 200'000;
  static constexpr size_t kLongestName = 1024;
  static constexpr uint64_t kMostShards = 4096;

  struct Entry {
    uint64_t type = 0;  // As TensorFlow numbers them.
    std::vector<int64_t> shape;
    uint64_t shard = 0;
    uint64_t offset = 0;
    uint64_t bytes = 0;
    uint32_t checksum = 0;
    bool is_sliced = false;
  };

  explicit TensorBundle(Path prefix);

  const std::map<std::string, Entry>& entries() const { return entries_; }

  // `name` is one of those.
  std::vector<float> read_floats(const std::string& name) const;
  int64_t read_integer(const std::string& name) const;

 private:
  [[noreturn]] void refuse(std::string_view reason) const;
  std::string_view block_at(std::string_view index, std::string_view& handle) const;
  std::vector<std::pair<std::string, std::string_view>> rows_of(std::string_view block) const;
  void read_header(std::string_view message);
  Entry read_entry(std::string_view message) const;

  template <typename T>
  std::vector<T> read(const std::string& name, uint64_t type) const;

  Path prefix_;
  uint64_t shards_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace nmt::tf
