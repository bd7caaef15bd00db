#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"

// CTranslate2's model.bin: named arrays, and aliases of some of them.
namespace nmt::ct2 {

enum class Type : uint8_t { kFloat32, kInt8, kInt16, kInt32, kFloat16, kBfloat16 };

constexpr uint32_t kBinaryVersion = 6;
constexpr uint32_t kSpecRevision = 7;
constexpr std::string_view kSpec = "TransformerSpec";

class Writer {
 public:
  Writer(const Path& path, size_t arrays);

  template <typename T>
  void add(std::string_view name, const std::vector<int64_t>& shape, Type type, const std::vector<T>& values) {
    add_bytes(name, shape, type, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }
  void finish(const std::map<std::string, std::string>& aliases);

 private:
  void add_bytes(std::string_view name, const std::vector<int64_t>& shape, Type type, std::string_view bytes);

  File file_;
  size_t arrays_left_;
};

}  // namespace nmt::ct2
