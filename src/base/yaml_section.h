#pragma once

#include <yaml-cpp/yaml.h>

#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/nearest_name.h"
#include "base/units.h"

namespace nmt {

// Inclusive bounds on a number.
struct Bounds {
  template <typename Low, typename High>
  constexpr Bounds(Low lowest, High highest) : low(static_cast<double>(lowest)), high(static_cast<double>(highest)) {}
  double low;
  double high;
};

constexpr double kUnbounded = 1e15;
constexpr Bounds kNonNegative{0, kUnbounded};
constexpr Bounds kPositive{std::numeric_limits<double>::min(), kUnbounded};
constexpr Bounds kProbability{0, 0.999999};

// A fault of one key. Without that key, reading can go on to find the next fault.
class KeyError : public UserError {
 public:
  KeyError(const std::string& message, const YAML::Node& map, std::string key)
      : UserError("{}", message), map_(map), key_(std::move(key)) {}

  YAML::Node map() const { return map_; }
  const std::string& key() const { return key_; }

 private:
  YAML::Node map_;
  std::string key_;
};

// Its message has no advice yet, since that takes the keys of all sections.
class UnknownKey : public KeyError {
 public:
  UnknownKey(const YAML::Node& map, const std::string& key, std::string section, std::vector<std::string> known);

  // `all_keys` are dotted.
  std::string with_advice(const std::vector<std::string>& all_keys) const;

 private:
  std::string section_;
  std::vector<std::string> known_;
};

// A handle on one map of the configuration. Each read() leaves its target alone if the key is absent or null, and
// notes the key as known and the value as in force. So the reading code is the only list of keys.
class Section {
 public:
  Section(const YAML::Node& node, std::string path);

  bool has(const std::string& key) const;  // Present, and not null.
  bool is_explicit_null(const std::string& key) const;
  std::string path_of(std::string_view key) const;

  void read(const std::string& key, bool& value);
  void read(const std::string& key, int64_t& value, Bounds bounds);
  void read(const std::string& key, double& value, Bounds bounds);
  void read(const std::string& key, std::string& value);
  void read(const std::string& key, Path& value);
  void read(const std::string& key, std::vector<Path>& values);  // A list, or one path.
  void read(const std::string& key, Period& value, Bounds bounds);
  void read(const std::string& key, std::vector<std::string>& values);  // A list, or one value.
  void read_bytes(const std::string& key, std::optional<int64_t>& value);
  std::optional<double> seconds(const std::string& key);
  std::vector<int64_t> integers(const std::string& key, std::vector<int64_t> fallback, Bounds bounds);
  std::vector<double> numbers(const std::string& key, Bounds bounds);

  void read(const std::string& key, std::optional<bool>& value);

  template <typename T>
  void read(const std::string& key, std::optional<T>& value, Bounds bounds) {
    if (has(key)) {
      read(key, value.emplace(), bounds);
    } else {
      know(key);
    }
  }

  // `names` are in the order of the enumerators, and match in any letter case.
  template <typename Enum>
  void read_choice(const std::string& key, Enum& value, const std::vector<std::string>& names) {
    value = static_cast<Enum>(choice(key, static_cast<size_t>(value), names));
  }
  size_t choice(const std::string& key, size_t fallback, const std::vector<std::string>& names);

  // For a key that holds one value or a list of two. In `read_one(i)`, reads of the key give the value for place i.
  void read_pair(const std::string& key, std::string_view expected, const std::function<void(size_t)>& read_one);

  Section section(const std::string& key);
  std::vector<Section> sections(const std::string& key);  // A list of maps.

  // The value as it was written, for another reader.
  YAML::Node raw(const std::string& key);

  [[noreturn]] void refuse(const std::string& key, std::string_view expected) const;

  // Call after the last read.
  void refuse_unknown_keys() const;

  YAML::Node in_force() const { return in_force_; }
  // For a default that the reader works out itself.
  void show_in_force(const std::string& key, const std::string& yaml) { in_force_[key] = YAML::Load(yaml); }
  // In dotted form, those asked for so far in this section and in all that share its root.
  const std::vector<std::string>& all_keys() const { return *all_keys_; }
  void forget(const std::string& key) { in_force_.remove(key); }

 private:
  void know(const std::string& key);
  std::optional<std::string> scalar(const std::string& key, std::string_view expected);
  double to_number(const std::string& key, const std::string& text, Bounds bounds, bool whole) const;

  const YAML::Node node_;
  std::string path_;
  std::optional<size_t> place_in_pair_;
  YAML::Node in_force_{YAML::NodeType::Map};
  std::shared_ptr<std::vector<std::string>> known_ = std::make_shared<std::vector<std::string>>();
  std::shared_ptr<std::vector<std::string>> all_keys_ = std::make_shared<std::vector<std::string>>();
};

}  // namespace nmt
