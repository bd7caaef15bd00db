#include "checkpoint/safetensors.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "base/error.h"
#include "base/json.h"

namespace nmt {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr uint64_t kMaxHeaderBytes = 16U << 20U;

struct FormatNames {
  std::string_view type;
  std::string_view scales;  // What their name adds to the array's.
};

// For NumberFormat's enumerators.
constexpr std::array<FormatNames, 5> kFormatNames = {
    {{"F32"}, {"BF16"}, {"I8", "/scales"}, {"I8", "/largest"}, {"U8", "/largest"}}};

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
  const auto announce = [&](const std::string& name, std::string_view type, const std::vector<int64_t>& shape,
                            int64_t bytes) {
    header[name] = {{"dtype", type}, {"shape", shape}, {"data_offsets", {bytes_left_, bytes_left_ + bytes}}};
    bytes_left_ += bytes;
  };
  for (const ArrayInfo& array : arrays) {
    const FormatNames& names = kFormatNames.at(static_cast<size_t>(array.format));
    announce(array.name, names.type, array.shape, array.size() * bytes_of_number(array.format));
    if (const int64_t scales = count_scales(array.format, array.size(), array.width()); scales > 0)
      announce(array.name + std::string(names.scales), "F32", {scales}, scales * int64_t{sizeof(float)});
  }
  std::string text = header.dump();
  text.append(7 - (text.size() + 7) % 8, ' ');  // Aligns the data.
  const uint64_t length = text.size();
  file_.write({reinterpret_cast<const char*>(&length), sizeof length});
  file_.write(text);
}

void SafetensorsWriter::append(std::span<const float> values) {
  append_bytes({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

void SafetensorsWriter::append_bytes(std::string_view bytes) {
  file_.write(bytes);
  bytes_left_ -= std::ssize(bytes);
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

SafetensorsReader::SafetensorsReader(const Path& path) : file_(path, File::Mode::kRead) {
  auto entries = read_safetensors_header(file_);
  while (!entries.empty()) {  // An array's name comes before that of its scales.
    const auto [name, entry] = *entries.begin();
    const auto* names = std::ranges::find_if(kFormatNames, [&](const FormatNames& each) {
      return each.type == entry.type && entries.contains(name + std::string(each.scales));
    });
    Stored stored{{name, entry.shape}, entry.offset};
    int64_t scale_bytes = 0;
    if (names != kFormatNames.end()) stored.array.format = static_cast<NumberFormat>(names - kFormatNames.begin());
    if (names != kFormatNames.end() && !names->scales.empty()) {
      const SafetensorsEntry scales = entries.extract(name + std::string(names->scales)).mapped();
      stored.scales_offset = scales.offset;
      scale_bytes = scales.bytes;
    }
    if (names == kFormatNames.end() || entry.bytes != stored.array.size() * bytes_of_number(stored.array.format) ||
        entry.bytes + scale_bytes != stored.array.bytes())
      throw UserError("'{}' is not a safetensors file that nmt-train wrote. Restore it from a copy.", path.string());
    arrays_[name] = stored;
    entries.erase(entries.begin());
  }
}

std::vector<ArrayInfo> SafetensorsReader::arrays() const {
  std::vector<ArrayInfo> all;
  all.reserve(arrays_.size());
  for (const auto& entry : arrays_) all.push_back(entry.second.array);
  return all;
}

const ArrayInfo* SafetensorsReader::find(const std::string& name) const {
  const auto found = arrays_.find(name);
  return found != arrays_.end() ? &found->second.array : nullptr;
}

void SafetensorsReader::read(const ArrayInfo& array, std::span<float> values, int64_t first) {
  const auto found = arrays_.find(array.name);
  if (found == arrays_.end() || found->second.array.shape != array.shape) {
    throw UserError("'{}' has no '{}' of shape {}, so it belongs to another model.", file_.path().string(), array.name,
                    array.shape);
  }
  const Stored& stored = found->second;
  const NumberFormat format = stored.array.format;
  const int64_t offset = stored.offset + first * bytes_of_number(format);
  if (format == NumberFormat::kFloat32) return file_.read_exactly(offset, writable_bytes(values));
  std::vector<char> codes(values.size() * bytes_of_number(format));
  std::vector<float> scales(count_scales(format, std::ssize(values), array.width()));
  file_.read_exactly(offset, codes);
  file_.read_exactly(stored.scales_offset + count_scales(format, first, array.width()) * int64_t{sizeof(float)},
                     writable_bytes(std::span(scales)));
  decode_numbers({format, std::ssize(values), array.width(), codes.data(), scales.data()}, values.data());
}

}  // namespace nmt
