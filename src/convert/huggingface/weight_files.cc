#include "convert/huggingface/weight_files.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/random.h"
#include "base/units.h"
#include "checkpoint/safetensors.h"

namespace nmt::hf {
namespace {

constexpr size_t kMostShards = 1000;
constexpr size_t kMostTensors = 100'000;

using Widen = void (*)(std::string_view bytes, std::vector<float>& values);

template <typename Stored, float (*to_float)(Stored)>
void widen(std::string_view bytes, std::vector<float>& values) {
  for (size_t at = 0; at + sizeof(Stored) <= bytes.size(); at += sizeof(Stored)) {
    Stored stored{};
    std::memcpy(&stored, &bytes[at], sizeof stored);
    values.push_back(to_float(stored));
  }
}

float from_double(double value) { return std::abs(value) < 3e38 ? static_cast<float>(value) : NAN; }
float from_float(float value) { return value; }
float from_half(uint16_t bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }
float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }
float from_e5m2(uint8_t bits) { return from_half(bits << 8U); }

// Its bits are those of a float16 with a bias of 7 in place of 15.
float from_e4m3(uint8_t bits) {
  return (bits & 0x7fU) == 0x7f ? NAN : 256 * from_half((bits & 0x80U) << 8U | (bits & 0x7fU) << 7U);
}

struct ElementType {
  int64_t size;
  Widen to_floats = nullptr;
};

const std::map<std::string, ElementType> kElementTypes = {{"F64", {8, widen<double, from_double>}},
                                                          {"F32", {4, widen<float, from_float>}},
                                                          {"F16", {2, widen<uint16_t, from_half>}},
                                                          {"BF16", {2, widen<uint16_t, from_bfloat16>}},
                                                          {"F8_E5M2", {1, widen<uint8_t, from_e5m2>}},
                                                          {"F8_E4M3", {1, widen<uint8_t, from_e4m3>}},
                                                          {"I64", {8}},
                                                          {"I32", {4}}};

ElementType element_type(const std::string& name) {
  return kElementTypes.contains(name) ? kElementTypes.at(name) : ElementType{1};
}

UserError damaged_weights(const Path& file, std::string_view reason) {
  return UserError("'{}' is damaged: {}. Download it again.", file.string(), reason);
}

std::string read_start(const Path& path, int64_t most_bytes) {
  std::string bytes(std::min<uint64_t>(most_bytes, file_size(path)), 0);
  File(path, File::Mode::kRead).read_exactly(0, bytes);
  return bytes;
}

std::vector<int64_t> row_major_strides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

// From its first element to its last. In floating point, since a file may hold any numbers.
double extent_of(const PickledTensor& view) {
  double extent = 1;
  for (size_t i = 0; i < view.shape.size(); ++i)
    extent += static_cast<double>(std::max<int64_t>(view.shape[i] - 1, 0)) * static_cast<double>(view.strides[i]);
  return extent;
}

}  // namespace

std::set<std::string> shards_of(const Path& index) {
  std::set<std::string> names;
  const Json content = parse_json(read_file(index, 16 * kMaxSettingsBytes));
  if (!content.contains("weight_map")) throw damaged_weights(index, "it has no weight_map");
  for (const Json& entry : content["weight_map"]) {
    const std::string name = entry.is_string() ? entry.get<std::string>() : "";
    const auto is_plain = [](char letter) {
      return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '-' || letter == '_' || letter == '.';
    };
    if (name.empty() || name.size() > 200 || name.starts_with('.') || !std::ranges::all_of(name, is_plain))
      throw damaged_weights(index, fmt::format("it names '{}', which is not a file beside it", name.substr(0, 200)));
    names.insert(name);
  }
  if (names.size() > kMostShards) throw damaged_weights(index, fmt::format("it names over {} files", kMostShards));
  return names;
}

WeightFiles::WeightFiles(const Path& folder) {
  const auto* name = std::ranges::find_if(kWeightFileNames, [&](const char* each) { return exists(folder / each); });
  if (name == kWeightFileNames.end()) {
    throw UserError("'{}' has no model.safetensors or pytorch_model.bin. Copy the whole model.", folder.string());
  }
  const Path file = folder / *name;
  for (const std::string& shard : file.extension() == ".json" ? shards_of(file) : std::set<std::string>{*name})
    add_file(folder / shard);
}

WeightFiles WeightFiles::of_file(const Path& file) {
  WeightFiles files;
  files.add_file(file);
  return files;
}

void WeightFiles::add_file(const Path& file) {
  if (!is_regular_file(file)) throw UserError("'{}' is missing. Copy the whole model.", file.string());
  const std::string start = read_start(file, 32);
  if (start.starts_with("version https://git-lfs"))
    throw UserError("'{}' is only Git's pointer to the weights. Run 'git lfs pull' in that folder.", file.string());
  if (file.extension() == ".safetensors") return add_safetensors(file);
  if (start.starts_with("PK")) return add_zip(file);
  if (start.starts_with("\x80") && start.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string::npos)
    return add_legacy(file);
  throw damaged_weights(file, "it doesn't start as PyTorch's files do");
}

void WeightFiles::add_safetensors(const Path& file) {
  File opened(file, File::Mode::kRead);
  for (const auto& [name, entry] : read_safetensors_header(opened)) {
    const int64_t size = ArrayInfo{name, entry.shape}.size();
    add(name, {{entry.type, "", size, 0, entry.shape, row_major_strides(entry.shape)}, file, entry.offset},
        entry.bytes);
  }
}

// Entries are looked up by name, and never unpacked to one.
void WeightFiles::add_zip(const Path& file) {
  const auto zip = std::make_shared<ZipReader>(file);
  const auto& sizes = zip->sizes();
  const auto pickle = std::ranges::find_if(sizes, [](const auto& entry) { return entry.first.ends_with("/data.pkl"); });
  if (pickle == sizes.end()) throw damaged_weights(file, "it has no data.pkl");
  const std::string top = pickle->first.substr(0, pickle->first.rfind('/') + 1);
  const auto content_of = [&](const std::string& name) {
    std::string bytes;
    zip->read(name, 0, std::min(sizes.at(name), kMostPickleBytes), [&](std::string_view block) { bytes += block; });
    return bytes;
  };
  if (sizes.contains(top + "byteorder") && content_of(top + "byteorder") != "little")
    throw UserError("'{}' was written on a big-endian machine. Save the model as safetensors.", file.string());
  const std::string bytes = content_of(pickle->first);
  std::string_view rest = bytes;
  for (auto& [name, view] : take_state_dictionary(rest, file)) {
    view.storage = top + "data/" + view.storage;
    const auto entry = sizes.find(view.storage);
    add(name, {view, file, 0, zip}, entry != sizes.end() ? entry->second : 0);
  }
}

// Five pickles, and then each storage as a count of elements and its bytes.
void WeightFiles::add_legacy(const Path& file) {
  const std::string bytes = read_start(file, kMostPickleBytes);
  std::string_view rest = bytes;
  for (int i = 0; i < 3; ++i) skip_pickle(rest, file);
  const auto views = take_state_dictionary(rest, file);
  const std::vector<std::string> keys = take_list_of_texts(rest, file);
  std::map<std::string, int64_t> element_sizes;
  for (const auto& [name, view] : views) element_sizes[view.storage] = element_type(view.type).size;
  std::map<std::string, std::pair<int64_t, int64_t>> places;  // The first byte, and how many.
  File opened(file, File::Mode::kRead);
  const auto size = static_cast<int64_t>(file_size(file));
  int64_t at = std::ssize(bytes) - std::ssize(rest);
  for (const std::string& key : keys) {
    int64_t count = -1;
    if (at + 8 <= size) opened.read_exactly(at, {reinterpret_cast<char*>(&count), sizeof count});
    at += 8;
    if (count < 0 || !element_sizes.contains(key) || count > (size - at) / element_sizes[key])
      throw damaged_weights(file, "it is cut short");
    places[key] = {at, count * element_sizes[key]};
    at += places[key].second;
  }
  for (const auto& [name, view] : views)
    add(name, {view, file, places[view.storage].first}, places[view.storage].second);
}

void WeightFiles::add(const std::string& name, Stored stored, int64_t storage_bytes) {
  if (++listed_ > kMostTensors)
    throw damaged_weights(stored.file, fmt::format("it has over {} tensors", format_count(kMostTensors)));
  const PickledTensor& view = stored.view;
  double elements = 1;
  for (const int64_t extent : view.shape) elements *= static_cast<double>(extent);
  if (elements == 0) return;
  const auto available = static_cast<double>(view.storage_size);
  if (view.shape.size() != view.strides.size() || view.storage_size > storage_bytes / element_type(view.type).size ||
      elements > available || static_cast<double>(view.offset) + extent_of(view) > available)
    throw damaged_weights(stored.file, fmt::format("'{}' reaches past its data", name));
  // Reading costs a view's whole extent, which many thin views of one storage would multiply.
  constexpr double kMostSpread = 16;
  if (extent_of(view) > kMostSpread * elements + 1024)
    throw UserError("'{}' in '{}' is spread thinly over its storage. Save the model as safetensors.", name,
                    stored.file.string());
  tensors_[name] = std::move(stored);
}

std::vector<std::string> WeightFiles::names() const {
  std::vector<std::string> all;
  all.reserve(tensors_.size());
  for (const auto& entry : tensors_) all.push_back(entry.first);
  return all;
}

std::vector<float> WeightFiles::read(const std::string& name) const {
  const Stored& stored = tensors_.at(name);
  const PickledTensor& view = stored.view;
  const ElementType type = element_type(view.type);
  if (type.to_floats == nullptr)
    throw UserError("'{}' in '{}' is of type {}, so the model is quantized. Import the original.", name,
                    stored.file.string(), view.type);
  const auto extent = static_cast<int64_t>(extent_of(view));
  std::vector<float> values;
  values.reserve(extent);
  const auto take = [&](std::string_view bytes) { type.to_floats(bytes, values); };
  if (stored.zip) {
    stored.zip->read(view.storage, view.offset * type.size, extent * type.size, take);
  } else {
    File file(stored.file, File::Mode::kRead);
    for (std::string block; std::ssize(values) < extent; take(block)) {
      block.resize(std::min(kMiB, (extent - std::ssize(values)) * type.size));
      file.read_exactly(stored.first_byte + (view.offset + std::ssize(values)) * type.size, block);
    }
  }
  if (view.strides != row_major_strides(view.shape)) {
    std::vector<float> ordered(ArrayInfo{name, view.shape}.size());
    for (int64_t index = 0; index < std::ssize(ordered); ++index) {
      int64_t place = 0;
      int64_t rest = index;
      for (size_t i = view.shape.size(); i-- > 0; rest /= view.shape[i])
        place += rest % view.shape[i] * view.strides[i];
      ordered[index] = values[place];
    }
    values = std::move(ordered);
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    throw damaged_weights(stored.file, fmt::format("'{}' holds what is not a number", name));
  for (size_t i = 0; i < stored.replaced_rows.size(); ++i)
    std::copy_n(&stored.replacements[i * view.shape[1]], view.shape[1],
                &values[stored.replaced_rows[i] * view.shape[1]]);
  return values;
}

uint64_t WeightFiles::hash_of(const std::string& name) const {
  std::optional<uint64_t>& hash = *tensors_.at(name).hash;
  if (hash) return *hash;
  const std::vector<float> values = read(name);
  return hash.emplace(hash_bytes({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}));
}

bool WeightFiles::are_equal(const std::string& first, const std::string& second) const {
  if (tensors_.at(first).hash == tensors_.at(second).hash) return true;
  return shape(first) == shape(second) && hash_of(first) == hash_of(second);
}

void WeightFiles::replace_rows(const std::string& name, std::vector<int64_t> rows, std::vector<float> values) {
  Stored& stored = tensors_.at(name);
  const std::vector<int64_t>& shape = stored.view.shape;
  if (shape.size() != 2 || std::ssize(values) != std::ssize(rows) * shape[1] ||
      std::ranges::any_of(rows, [&](int64_t row) { return row < 0 || row >= shape[0]; }))
    throw UserError(
        "the adapter has rows for tokens that this model lacks. Import it with the model that it was trained on, as it "
        "was after adding those tokens.");
  stored.replaced_rows = std::move(rows);
  stored.replacements = std::move(values);
  stored.hash = std::make_shared<std::optional<uint64_t>>();
}

}  // namespace nmt::hf
