#include "base/yaml_section.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/units.h"

namespace nmt {
namespace {

std::string describe_number(Bounds bounds, bool whole) {
  const std::string_view noun = whole ? "a whole number" : "a number";
  const bool above_zero = bounds.low == kPositive.low;
  if (bounds.high == kProbability.high) return "a number from 0 up to, but not including, 1";
  if (bounds.high < kUnbounded) {
    return above_zero ? fmt::format("{} above 0 and at most {}", noun, bounds.high)
                      : fmt::format("{} from {} to {}", noun, bounds.low, bounds.high);
  }
  return above_zero ? fmt::format("{} above 0", noun) : fmt::format("{}, {} or more", noun, bounds.low);
}

std::string dotted(const std::string& section, std::string_view key) {
  return section.empty() ? std::string(key) : fmt::format("{}.{}", section, key);
}

YAML::Node empty_list() {
  YAML::Node list(YAML::NodeType::Sequence);
  list.SetStyle(YAML::EmitterStyle::Flow);
  return list;
}

}  // namespace

UnknownKey::UnknownKey(const YAML::Node& map, const std::string& key, std::string section,
                       std::vector<std::string> known)
    : KeyError(fmt::format("unknown key {}.", dotted(section, key)), map, key),
      section_(std::move(section)),
      known_(std::move(known)) {}

std::string UnknownKey::with_advice(const std::vector<std::string>& all_keys) const {
  std::vector<std::string> names;
  names.reserve(all_keys.size());
  for (const std::string& path : all_keys) names.push_back(path.substr(path.rfind('.') + 1));
  const std::string here = nearest_name(key(), known_);
  const std::string anywhere = nearest_name(key(), names);
  if (!here.empty() && anywhere != key()) return fmt::format("{} Did you mean {}?", what(), dotted(section_, here));
  std::vector<std::string> places;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == anywhere && all_keys[i] != dotted(section_, key())) places.push_back(all_keys[i]);
  }
  if (!places.empty()) {
    return fmt::format("{} {} {}? Move it there, and check its indentation.", what(),
                       anywhere == key() ? "Does it belong in another section, as" : "Did you mean",
                       fmt::join(places, " or "));
  }
  if (known_.empty()) return fmt::format("{} With these settings, {} takes no keys.", what(), section_);
  return fmt::format("{} Check its spelling and its indentation. The keys at this level are: {}.", what(),
                     fmt::join(known_, ", "));
}

Section::Section(const YAML::Node& node, std::string path)
    : node_(node && !node.IsNull() ? node : YAML::Node(YAML::NodeType::Map)), path_(std::move(path)) {
  if (!node_.IsMap()) {
    throw UserError("{} is '{}', but it should hold indented 'key: value' lines, with a space after each colon.", path_,
                    YAML::Dump(node_));
  }
}

bool Section::has(const std::string& key) const { return node_[key] && !node_[key].IsNull(); }

bool Section::is_explicit_null(const std::string& key) const { return node_[key] && node_[key].IsNull(); }

std::string Section::path_of(std::string_view key) const { return dotted(path_, key); }

void Section::know(const std::string& key) {
  if (std::ranges::count(*known_, key) > 0) return;
  known_->push_back(key);
  all_keys_->push_back(path_of(key));
}

void Section::refuse(const std::string& key, std::string_view expected) const {
  if (!has(key)) throw UserError("{} is missing. Set it to {}.", path_of(key), expected);
  throw KeyError(fmt::format("{} is '{}', but it must be {}.", path_of(key), YAML::Dump(node_[key]), expected), node_,
                 key);
}

YAML::Node Section::raw(const std::string& key) {
  know(key);
  if (!node_[key]) return {};
  in_force_[key] = YAML::Clone(node_[key]);
  return node_[key];
}

std::optional<std::string> Section::scalar(const std::string& key, std::string_view expected) {
  const YAML::Node given = raw(key);
  if (given.IsNull()) return std::nullopt;
  const YAML::Node value = place_in_pair_ && given.IsSequence() ? given[*place_in_pair_] : given;
  if (!value.IsScalar()) refuse(key, expected);
  return value.Scalar();
}

double Section::to_number(const std::string& key, const std::string& text, Bounds bounds, bool whole) const {
  std::string digits = text;
  std::erase(digits, '_');
  double number = 0;
  const char* const end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, number);
  const bool in_bounds = number >= bounds.low && number <= bounds.high;
  // Where a whole number is due, "25.000" may well mean twenty-five thousand.
  const bool ambiguous = text.find('.') != std::string::npos && text.find_first_of("eE") == std::string::npos;
  if (parsed.ec != std::errc() || parsed.ptr != end || !in_bounds ||
      (whole && (number != std::floor(number) || ambiguous))) {
    refuse(key, describe_number(bounds, whole));
  }
  return number;
}

void Section::read(const std::string& key, bool& value) {
  const auto text = scalar(key, "true or false");
  if (text && !YAML::convert<bool>::decode(YAML::Node(*text), value)) refuse(key, "true or false");
  in_force_[key] = value;
}

void Section::read(const std::string& key, std::optional<bool>& value) {
  if (has(key)) {
    read(key, value.emplace());
  } else {
    know(key);
  }
}

void Section::read(const std::string& key, int64_t& value, Bounds bounds) {
  if (const auto text = scalar(key, "a whole number")) value = std::llround(to_number(key, *text, bounds, true));
  in_force_[key] = value;
}

void Section::read(const std::string& key, double& value, Bounds bounds) {
  if (const auto text = scalar(key, "a number")) value = to_number(key, *text, bounds, false);
  in_force_[key] = fmt::format("{}", value);
}

void Section::read(const std::string& key, Path& value) {
  if (const auto text = scalar(key, "one path")) value = expand_home(*text);
}

void Section::read(const std::string& key, std::string& value) {
  if (const auto text = scalar(key, "one word")) value = *text;
}

void Section::read(const std::string& key, std::vector<Path>& values) {
  std::vector<std::string> texts;
  read(key, texts);
  if (has(key)) values.clear();
  for (const std::string& text : texts) values.push_back(expand_home(text));
}

void Section::read(const std::string& key, Period& value, Bounds bounds) {
  const std::string expected = describe_number(bounds, true) + ", or a number of epochs such as '2 epochs'";
  const auto text = scalar(key, expected);
  if (!text) {
    in_force_[key] = fmt::format("{}{}", value.amount, value.in_epochs ? " epochs" : "");
  } else if (text->find("epoch") == std::string::npos) {
    value = {to_number(key, *text, bounds, true), false};
  } else {
    const auto epochs = parse_epochs(*text);
    if (!epochs || *epochs < bounds.low) refuse(key, expected);
    value = {*epochs, true};
  }
}

void Section::read(const std::string& key, std::vector<std::string>& values) {
  const YAML::Node given = raw(key);
  if (given.IsNull()) return;
  if (given.IsMap()) refuse(key, "a list such as [a, b]");
  values.clear();
  if (given.IsScalar()) values.push_back(given.Scalar());
  for (const auto& item : given) {
    if (!item.IsScalar()) refuse(key, "a list such as [a, b]");
    values.push_back(item.Scalar());
  }
}

std::vector<int64_t> Section::integers(const std::string& key, std::vector<int64_t> fallback, Bounds bounds) {
  std::vector<std::string> texts;
  read(key, texts);
  if (has(key)) fallback.clear();
  for (const std::string& text : texts) fallback.push_back(std::llround(to_number(key, text, bounds, true)));
  YAML::Node list = empty_list();
  for (const int64_t value : fallback) list.push_back(value);
  in_force_[key] = list;
  return fallback;
}

std::vector<double> Section::numbers(const std::string& key, Bounds bounds) {
  std::vector<std::string> texts;
  read(key, texts);
  std::vector<double> values;
  values.reserve(texts.size());
  for (const std::string& text : texts) values.push_back(to_number(key, text, bounds, false));
  return values;
}

void Section::read_bytes(const std::string& key, std::optional<int64_t>& value) {
  constexpr std::string_view kExpected = "a size with its unit, such as 600MiB or 11GiB";
  const auto text = scalar(key, kExpected);
  if (!text) return;
  value = parse_bytes(*text);
  if (!value || *value < 1024) refuse(key, kExpected);
}

std::optional<double> Section::seconds(const std::string& key) {
  constexpr std::string_view kExpected = "a duration such as 90s, 15m, 1h30m or 2d";
  const auto text = scalar(key, kExpected);
  const std::optional<double> value = text ? parse_seconds(*text) : std::nullopt;
  if (text && value.value_or(0) <= 0) refuse(key, kExpected);
  return value;
}

size_t Section::choice(const std::string& key, size_t fallback, const std::vector<std::string>& names) {
  const std::string expected = fmt::format("one of: {}", fmt::join(names, ", "));
  size_t index = fallback;
  if (const auto text = scalar(key, expected)) {
    std::string name = ascii_lowercase(*text);
    if (bool truth = false; names.front() == "false" && YAML::convert<bool>::decode(YAML::Node(*text), truth))
      name = truth ? "true" : "false";  // YAML has other words for these, such as yes and no.
    index = std::ranges::find(names, name, ascii_lowercase) - names.begin();
    if (index == names.size()) refuse(key, expected);
  }
  in_force_[key] = names[index];
  return index;
}

void Section::read_pair(const std::string& key, std::string_view expected,
                        const std::function<void(size_t)>& read_one) {
  know(key);
  if (has(key) && node_[key].IsSequence() && node_[key].size() != 2) refuse(key, expected);
  YAML::Node both = empty_list();
  for (const size_t place : {0, 1}) {
    place_in_pair_ = place;
    read_one(place);
    both.push_back(in_force_[key].Scalar());
  }
  place_in_pair_.reset();
  if (both[0].Scalar() != both[1].Scalar()) in_force_[key] = both;
}

Section Section::section(const std::string& key) {
  know(key);
  Section child(node_[key], path_of(key));
  child.all_keys_ = all_keys_;
  in_force_[key] = child.in_force_;
  return child;
}

std::vector<Section> Section::sections(const std::string& key) {
  const YAML::Node given = raw(key);
  if (!given.IsNull() && !given.IsSequence()) refuse(key, "a list, with a '-' before each entry");
  std::vector<Section> children;
  for (const auto& item : given) children.emplace_back(item, fmt::format("{}[{}]", path_of(key), children.size()));
  return children;
}

void Section::refuse_unknown_keys() const {
  for (const auto& entry : node_) {
    const std::string& key = entry.first.Scalar();
    if (std::ranges::count(*known_, key) == 0) throw UnknownKey(node_, key, path_, *known_);
  }
}

}  // namespace nmt
