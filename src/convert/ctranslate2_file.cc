#include "convert/ctranslate2_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/error.h"

namespace nmt::ct2 {
namespace {

template <typename T>
std::string number(size_t value) {
  const auto narrow = static_cast<T>(value);
  return {reinterpret_cast<const char*>(&narrow), sizeof narrow};
}

constexpr uint32_t kOldestBinaryVersion = 4;
constexpr uint32_t kMostArrays = 100'000;
constexpr std::array<int64_t, 6> kTypeBytes = {4, 1, 2, 4, 2, 2};

struct Bfloat16 {
  uint16_t bits;
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

std::string text(std::string_view value) { return number<uint16_t>(value.size() + 1).append(value) + '\0'; }

}  // namespace

Writer::Writer(const Path& path, size_t arrays) : file_(path, File::Mode::kWrite), arrays_left_(arrays) {
  file_.write(number<uint32_t>(kBinaryVersion) + text(kSpec) + number<uint32_t>(kSpecRevision) +
              number<uint32_t>(arrays));
}

void Writer::add_bytes(std::string_view name, const std::vector<int64_t>& shape, Type type, std::string_view bytes) {
  if (bytes.size() > UINT32_MAX)
    throw UserError("'{}' takes over 4 GiB, which CTranslate2 can't store. Export as ctranslate2_int8.", name);
  std::string header = text(name) + number<uint8_t>(shape.size());
  for (const int64_t extent : shape) header += number<uint32_t>(extent);
  file_.write(header + number<uint8_t>(static_cast<size_t>(type)) + number<uint32_t>(bytes.size()));
  file_.write(bytes);
  --arrays_left_;
}

void Writer::finish(const std::map<std::string, std::string>& aliases) {
  if (arrays_left_ != 0) throw std::logic_error("the arrays written differ from those announced");
  file_.write(number<uint32_t>(aliases.size()));
  for (const auto& [alias, array] : aliases) file_.write(text(alias) + text(array));
  file_.sync();
}

void Reader::refuse(std::string_view reason) const {
  throw UserError("'{}' is damaged, or not a CTranslate2 model: {}. Download or convert it again.",
                  file_.path().string(), reason);
}

template <typename T>
T Reader::take() {
  T value{};
  if (position_ + int64_t{sizeof value} > size_) refuse("it ends too soon");
  file_.read_exactly(position_, {reinterpret_cast<char*>(&value), sizeof value});
  position_ += sizeof value;
  return value;
}

std::string Reader::take_text() {
  std::string value(take<uint16_t>(), '\0');
  if (value.empty() || value.size() > 1000 || position_ + std::ssize(value) > size_) refuse("a name is unreadable");
  file_.read_exactly(position_, value);
  position_ += std::ssize(value);
  value.pop_back();
  return value;
}

void Reader::take_entry() {
  Entry array{.count = 1, .name = take_text()};
  array.shape.resize(take<uint8_t>());
  for (int64_t& extent : array.shape) {
    extent = take<uint32_t>();
    if (extent == 0 || array.count > size_ / extent) refuse(fmt::format("'{}' has an impossible shape", array.name));
    array.count *= extent;
  }
  const auto type = take<uint8_t>();
  const int64_t bytes = take<uint32_t>();
  if (type >= kTypeBytes.size() || bytes != array.count * kTypeBytes[type])
    refuse(fmt::format("'{}' has the wrong size", array.name));
  array.type = static_cast<Type>(type);
  array.offset = std::exchange(position_, position_ + bytes);
  entries_[array.name] = array;
}

Reader::Reader(const Path& path) : file_(path, File::Mode::kRead), size_(static_cast<int64_t>(file_size(path))) {
  if (const auto version = take<uint32_t>(); version < kOldestBinaryVersion || version > kBinaryVersion)
    refuse(fmt::format("its format version is {}, and nmt-train reads {} to {}", version, kOldestBinaryVersion,
                       kBinaryVersion));
  spec_ = take_text();
  if (const auto revision = take<uint32_t>(); spec_ == kSpec && revision > kSpecRevision)
    refuse(fmt::format("its revision is {}, and nmt-train reads up to {}", revision, kSpecRevision));
  const auto take_count = [&] {
    const auto count = take<uint32_t>();
    if (count > kMostArrays) refuse("it has too many arrays");
    return count;
  };
  for (uint32_t left = take_count(); left > 0; --left) take_entry();
  for (uint32_t left = take_count(); left > 0; --left) {
    const std::string alias = take_text();
    entries_[alias] = Entry(entry(take_text()));
  }
}

const Reader::Entry& Reader::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse(fmt::format("it has no '{}'", name));
  return found->second;
}

std::vector<std::string> Reader::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& each : entries_) all.push_back(each.first);
  return all;
}

template <typename T>
std::vector<float> Reader::read_as(const Entry& array) {
  std::vector<T> stored(array.count);
  file_.read_exactly(array.offset, {reinterpret_cast<char*>(stored.data()), stored.size() * sizeof(T)});
  std::vector<float> values(stored.size());
  std::ranges::transform(stored, values.begin(), [](T value) { return static_cast<float>(value); });
  return values;
}

std::vector<float> Reader::read_plain(const Entry& array) {
  constexpr std::array kReaders = {&Reader::read_as<float>,   &Reader::read_as<int8_t>,   &Reader::read_as<int16_t>,
                                   &Reader::read_as<int32_t>, &Reader::read_as<_Float16>, &Reader::read_as<Bfloat16>};
  return (this->*kReaders[static_cast<size_t>(array.type)])(array);
}

std::string Reader::read_text(const std::string& name) {
  const Entry& array = entry(name);
  if (array.type != Type::kInt8 || array.count > 1000) refuse(fmt::format("'{}' is no text", name));
  std::string value(array.count, '\0');
  file_.read_exactly(array.offset, value);
  return value;
}

std::vector<float> Reader::read(const std::string& name) {
  const Entry& array = entry(name);
  std::vector<float> values = read_plain(array);
  if (!array.shape.empty() && (array.type == Type::kInt8 || array.type == Type::kInt16)) {
    const std::vector<float> scales = read_plain(entry(has(name + "_scale") ? name + "_scale" : array.name + "_scale"));
    if (scales.size() != 1 && std::ssize(scales) != array.shape[0])
      refuse(fmt::format("'{}' has the wrong number of scales", name));
    const size_t width = values.size() / scales.size();
    for (size_t i = 0; i < values.size(); ++i) values[i] /= scales[i / width];
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    refuse(fmt::format("'{}' holds what is not a number", name));
  return values;
}

}  // namespace nmt::ct2
