#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"

// The safetensors container. Ours hold float32 arrays.
namespace nmt {

struct ArrayInfo {
  std::string name;
  std::vector<int64_t> shape;

  int64_t size() const { return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>()); }
};

struct SafetensorsEntry {
  std::string type;  // Such as F32.
  std::vector<int64_t> shape;
  int64_t offset = 0;  // From the start of the file.
  int64_t bytes = 0;
};

// Refuses an entry that lies outside the file, or has more elements than bytes.
std::map<std::string, SafetensorsEntry> read_safetensors_header(File& file);

// Takes the arrays one at a time, in the order announced, so that only one need be in host memory.
class SafetensorsWriter {
 public:
  SafetensorsWriter(const Path& path, const std::vector<ArrayInfo>& arrays,
                    const std::map<std::string, std::string>& metadata = {});

  void append(std::span<const float> values);
  void finish();

 private:
  File file_;
  int64_t bytes_left_ = 0;
};

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const Path& path);

  std::vector<ArrayInfo> arrays() const;
  // Refuses an array that is missing or has another shape.
  void read(const ArrayInfo& array, std::span<float> values);

 private:
  File file_;
  std::map<std::string, SafetensorsEntry> entries_;
};

}  // namespace nmt
