#include "convert/opennmt_tf/tensor_bundle.h"

#include <cstring>

#include "base/crc32c.h"
#include "base/error.h"
#include "base/protobuf.h"

// The numbers of the fields are those of TensorFlow's tensor_bundle.proto and tensor_shape.proto.
namespace nmt::tf {
namespace {

constexpr size_t kFooterBytes = 48;
constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr size_t kTrailerBytes = 5;  // After each block: its compression, and the checksum of both.
constexpr uint64_t kFloat32Type = 1;
constexpr uint64_t kInt64Type = 9;

uint32_t fixed32(std::string_view bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

std::vector<int64_t> shape_of(std::string_view message) {
  std::vector<int64_t> shape;
  while (auto dimension = protobuf::take_field(message)) {
    const auto size = protobuf::take_field(dimension->bytes);
    if (dimension->number == 2) shape.push_back(size && size->number == 1 ? static_cast<int64_t>(size->value) : 0);
  }
  return shape;
}

}  // namespace

void TensorBundle::refuse(std::string_view reason) const {
  throw UserError(
      "the TensorFlow checkpoint '{}' can't be read: {}. Copy it again, or name another with --checkpoint_path.",
      prefix_.string(), reason);
}

// Takes an offset and a size from `handle`.
std::string_view TensorBundle::block_at(std::string_view index, std::string_view& handle) const {
  const uint64_t offset = protobuf::take_varint(handle).value_or(UINT64_MAX);
  const uint64_t size = protobuf::take_varint(handle).value_or(UINT64_MAX);
  if (offset > index.size() || size > index.size() - offset || kTrailerBytes > index.size() - offset - size)
    refuse("its index is cut short");
  if (masked_crc32c(index.substr(offset, size + 1)) != fixed32(index.substr(offset + size + 1)))
    refuse("its index fails its checksum");
  if (index[offset + size] != 0) refuse("its index is compressed");
  return index.substr(offset, size);
}

// A key shares its start with the one before. The block ends with the places of those that share nothing.
std::vector<std::pair<std::string, std::string_view>> TensorBundle::rows_of(std::string_view block) const {
  const uint64_t places = block.size() >= 4 ? fixed32(block.substr(block.size() - 4)) : 0;
  if (4 * (places + 1) > block.size()) refuse("its index is damaged");
  block.remove_suffix(4 * (places + 1));
  std::vector<std::pair<std::string, std::string_view>> rows;
  for (std::string key; !block.empty();) {
    const auto take = [&] { return protobuf::take_varint(block).value_or(UINT64_MAX); };
    const std::array sizes = {take(), take(), take()};
    const auto [shared, own, value] = sizes;
    if (shared > key.size() || own > block.size() || value > block.size() - own) refuse("its index is damaged");
    if (shared + own > kLongestName) refuse(fmt::format("a name has over {} bytes", kLongestName));
    if (rows.size() == kMostTensors) refuse(fmt::format("it has over {} tensors", kMostTensors));
    key.resize(shared);
    rows.emplace_back(key += block.substr(0, own), block.substr(own, value));
    block.remove_prefix(own + value);
  }
  return rows;
}

void TensorBundle::read_header(std::string_view message) {
  while (const auto field = protobuf::take_field(message)) {
    if (field->number == 1) shards_ = field->value;
    if (field->number == 2 && field->value != 0) refuse("it was written on a big-endian machine");
  }
  if (shards_ > kMostShards) refuse(fmt::format("it has over {} data files", kMostShards));
}

TensorBundle::Entry TensorBundle::read_entry(std::string_view message) const {
  Entry entry;
  while (const auto field = protobuf::take_field(message)) {
    if (field->number == 1) entry.type = field->value;
    if (field->number == 2) entry.shape = shape_of(field->bytes);
    if (field->number == 3) entry.shard = field->value;
    if (field->number == 4) entry.offset = field->value;
    if (field->number == 5) entry.bytes = field->value;
    if (field->number == 6) entry.checksum = field->bytes.empty() ? 0 : fixed32(field->bytes);
    if (field->number == 7) entry.is_sliced = true;
  }
  if (!message.empty()) refuse("its index is damaged");
  return entry;
}

TensorBundle::TensorBundle(Path prefix) : prefix_(std::move(prefix)) {
  const std::string file = read_file(prefix_.string() + ".index", kMostIndexBytes);
  const std::string_view index = file;
  if (index.size() < kFooterBytes || !index.ends_with(kTableMagic)) refuse("its index is cut short, or is none");
  std::string_view footer = index.substr(index.size() - kFooterBytes);
  block_at(index, footer);  // Of metadata, which a bundle leaves empty.
  const char* end_of_last = index.data();
  for (auto [last_key, handle] : rows_of(block_at(index, footer))) {
    const std::string_view block = block_at(index, handle);
    // In their order, so that none is read twice.
    if (block.data() < std::exchange(end_of_last, block.data() + block.size())) refuse("its index is damaged");
    for (const auto& [name, message] : rows_of(block)) {
      if (name.empty()) read_header(message);
      if (!name.empty()) entries_[name] = read_entry(message);
    }
    if (entries_.size() > kMostTensors) refuse(fmt::format("it has over {} tensors", kMostTensors));
  }
}

// Nothing is allocated until the file is known to hold that much.
template <typename T>
std::vector<T> TensorBundle::read(const std::string& name, uint64_t type) const {
  const Entry& entry = entries_.at(name);
  if (entry.type != type || entry.is_sliced) refuse(fmt::format("{} is in slices, or of an unusual type", name));
  uint64_t bytes = sizeof(T);
  for (const int64_t size : entry.shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
      refuse(fmt::format("{} has an impossible shape", name));
  }
  if (bytes != entry.bytes || entry.shard >= shards_) refuse(fmt::format("its index is wrong about {}", name));
  const Path path = fmt::format("{}.data-{:05}-of-{:05}", prefix_.string(), entry.shard, shards_);
  if (std::error_code missing; !is_regular_file(path, missing))
    refuse(fmt::format("'{}' is missing", path.filename().string()));
  if (entry.offset > file_size(path) || bytes > file_size(path) - entry.offset)
    refuse(fmt::format("'{}' is cut short", path.filename().string()));
  std::vector<T> values(bytes / sizeof(T));
  const std::span room(reinterpret_cast<char*>(values.data()), bytes);
  File(path, File::Mode::kRead).read_exactly(static_cast<int64_t>(entry.offset), room);
  if (masked_crc32c({room.data(), room.size()}) != entry.checksum) refuse(fmt::format("{} fails its checksum", name));
  return values;
}

std::vector<float> TensorBundle::read_floats(const std::string& name) const { return read<float>(name, kFloat32Type); }

int64_t TensorBundle::read_integer(const std::string& name) const {
  if (!entries_.at(name).shape.empty()) refuse(fmt::format("{} is not one number", name));
  return read<int64_t>(name, kInt64Type).front();
}

}  // namespace nmt::tf
