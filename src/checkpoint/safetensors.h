#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "spec/number_format.h"

// The safetensors container. In ours, an 8-bit array NAME is followed by its scales, as NAME/scales or, for a moment,
// NAME/largest.
namespace nmt {

struct ArrayInfo {
  std::string name;
  std::vector<int64_t> shape;
  NumberFormat format = NumberFormat::kFloat32;

  int64_t width() const { return shape.size() > 1 ? shape.back() : 1; }
  int64_t bytes() const { return stored_bytes(format, size(), width()); }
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

  void append(std::span<const float> values);  // Of a float32 array.
  void append_bytes(std::string_view bytes);
  void finish();

 private:
  File file_;
  int64_t bytes_left_ = 0;
};

class SafetensorsReader {
 public:
  explicit SafetensorsReader(const Path& path);

  std::vector<ArrayInfo> arrays() const;
  const ArrayInfo* find(const std::string& name) const;  // Null for one that it lacks.

  // From the number at `first` on, whatever the stored format. See EncodedNumbers for where a part may start and end.
  // Refuses an array that is missing or has another shape.
  void read(const ArrayInfo& array, std::span<float> values, int64_t first = 0);

 private:
  struct Stored {
    ArrayInfo array;
    int64_t offset = 0;
    int64_t scales_offset = 0;
  };

  File file_;
  std::map<std::string, Stored> arrays_;
};

}  // namespace nmt
