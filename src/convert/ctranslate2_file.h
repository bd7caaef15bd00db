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

class Reader {
 public:
  // Reads the list of arrays, and refuses a damaged file.
  explicit Reader(const Path& path);

  const std::string& spec() const { return spec_; }
  std::vector<std::string> names() const;
  bool has(const std::string& name) const { return entries_.contains(name); }

  // These refuse a name that the file lacks.
  const std::vector<int64_t>& shape(const std::string& name) const { return entry(name).shape; }
  Type type(const std::string& name) const { return entry(name).type; }
  // Quantized weights are divided by their scales.
  std::vector<float> read(const std::string& name);

  // CTranslate2 2 keeps a text as an array of its bytes.
  std::string read_text(const std::string& name);

  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  struct Entry {
    std::vector<int64_t> shape;
    Type type = Type::kFloat32;
    int64_t offset = 0;
    int64_t count = 0;
    std::string name;  // Not that of an alias.
  };

  const Entry& entry(const std::string& name) const;
  template <typename T>
  T take();
  std::string take_text();
  void take_entry();
  template <typename T>
  std::vector<float> read_as(const Entry& array);
  std::vector<float> read_plain(const Entry& array);

  File file_;
  int64_t size_;
  int64_t position_ = 0;
  std::string spec_;
  std::map<std::string, Entry> entries_;
};

}  // namespace nmt::ct2
