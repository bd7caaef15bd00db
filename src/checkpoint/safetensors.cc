#include "checkpoint/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "base/error.h"
#include "base/json.h"

namespace nmt {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr uint64_t kMaxHeaderBytes = 16U << 20U;

template <typename T>
std::span<char> writable_bytes(std::span<T> values) {
  return {reinterpret_cast<char*>(values.data()), values.size_bytes()};
}

}  // namespace

SafetensorsWriter::SafetensorsWriter(const Path& path, const std::vector<ArrayInfo>& arrays,
                                     const std::map<std::string, std::string>& metadata)
    : file_(path, File::Mode::kWrite) {
  Json header = Json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  for (const ArrayInfo& array : arrays) {
    const int64_t bytes = array.size() * int64_t{sizeof(float)};
    header[array.name] = {
        {"dtype", "F32"}, {"shape", array.shape}, {"data_offsets", {bytes_left_, bytes_left_ + bytes}}};
    bytes_left_ += bytes;
  }
  std::string text = header.dump();
  text.append(7 - (text.size() + 7) % 8, ' ');  // Aligns the data.
  const uint64_t length = text.size();
  file_.write({reinterpret_cast<const char*>(&length), sizeof length});
  file_.write(text);
}

void SafetensorsWriter::append(std::span<const float> values) {
  file_.write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  bytes_left_ -= static_cast<int64_t>(values.size_bytes());
}

void SafetensorsWriter::finish() {
  if (bytes_left_ != 0) throw std::logic_error("the arrays written differ from those announced");
  file_.sync();
}

std::map<std::string, SafetensorsEntry> read_safetensors_header(File& file) {
  const auto damaged = [&] {
    return UserError("'{}' is cut short, or is not a safetensors file. Restore it from a copy.", file.path().string());
  };
  const uint64_t size = file_size(file.path());
  uint64_t length = 0;
  if (size < sizeof length) throw damaged();
  file.read_exactly(0, writable_bytes(std::span(&length, 1)));
  if (length > kMaxHeaderBytes) {
    throw UserError("'{}' announces a header over the limit of {} MiB, so it is damaged. Restore it from a copy.",
                    file.path().string(), kMaxHeaderBytes >> 20U);
  }
  const uint64_t start = sizeof length + length;
  if (start > size) throw damaged();
  std::string text(length, ' ');
  file.read_exactly(sizeof length, text);
  std::map<std::string, SafetensorsEntry> entries;
  try {
    const Json header = parse_json(text);
    if (!header.is_object()) throw damaged();
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const Json& offsets = entry.at("data_offsets");
      const Json& shape = entry.at("shape");
      const auto is_within_file = [&](const Json& number) {
        return number.is_number_unsigned() && number.get<uint64_t>() <= size - start;
      };
      if (!std::all_of(offsets.begin(), offsets.end(), is_within_file) ||
          !std::all_of(shape.begin(), shape.end(), is_within_file))
        throw damaged();
      const int64_t bytes = offsets.at(1).get<int64_t>() - offsets.at(0).get<int64_t>();
      double elements = 1;
      for (const Json& extent : shape) elements *= std::max(1.0, extent.get<double>());
      if (bytes < 0 || elements > static_cast<double>(size)) throw damaged();
      entries[name] = {entry.at("dtype"), shape, static_cast<int64_t>(start) + offsets[0].get<int64_t>(), bytes};
    }
  } catch (const Json::exception&) {
    throw damaged();
  }
  return entries;
}

SafetensorsReader::SafetensorsReader(const Path& path)
    : file_(path, File::Mode::kRead), entries_(read_safetensors_header(file_)) {
  for (const auto& [name, entry] : entries_) {
    if (entry.type != "F32" || entry.bytes != ArrayInfo{name, entry.shape}.size() * int64_t{sizeof(float)})
      throw UserError("'{}' is not a float32 safetensors file. Restore it from a copy.", path.string());
  }
}

std::vector<ArrayInfo> SafetensorsReader::arrays() const {
  std::vector<ArrayInfo> all;
  all.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) all.push_back({name, entry.shape});
  return all;
}

void SafetensorsReader::read(const ArrayInfo& array, std::span<float> values) {
  const auto entry = entries_.find(array.name);
  if (entry == entries_.end() || entry->second.shape != array.shape) {
    throw UserError("'{}' has no '{}' of shape {}, so it belongs to another model.", file_.path().string(), array.name,
                    array.shape);
  }
  file_.read_exactly(entry->second.offset, writable_bytes(values));
}

}  // namespace nmt
