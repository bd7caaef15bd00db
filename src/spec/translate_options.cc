#include "spec/translate_options.h"

namespace nmt {
namespace {

template <typename T>
constexpr bool kIsNumber = std::is_same_v<T, int64_t> || std::is_same_v<T, double>;

template <typename T>
void assign(T& option, const OptionRow& row, const Json& value) {
  if constexpr (kIsNumber<T>) {
    const bool is_whole = std::is_same_v<T, int64_t>;
    if (!(is_whole ? value.is_number_integer() : value.is_number()) || value < row.bounds.low ||
        value > row.bounds.high) {
      throw UserError("{} is {:.40}, but it must be a {}number from {:g} to {:g}.", row.key, value.dump(),
                      is_whole ? "whole " : "", row.bounds.low, row.bounds.high);
    }
  } else if (value.type() != Json(option).type()) {
    throw UserError("{} is {:.40}, but it must be a {}.", row.key, value.dump(), Json(option).type_name());
  }
  option = value.get<T>();
}

void assign_all(TranslateOptions& options, const OptionValues& values) {
  TranslateOptions::for_each(options, [&](auto& option, const OptionRow& row) {
    if (const auto value = values.find(row.name()); value != values.end()) assign(option, row, *value);
  });
  options.maximum_decoding_length = std::min(options.maximum_decoding_length, kLongestSequence);
  options.minimum_decoding_length = std::min(options.minimum_decoding_length, kLongestSequence);
}

struct Contradiction {
  bool (*holds)(const TranslateOptions&);
  std::vector<const char*> names;  // Of the options that may give way. The first one is blamed.
  const char* remedy;
};

const std::vector<Contradiction> kContradictions = {
    {[](const TranslateOptions& each) { return !each.samples() && each.sampling_topp < 1; },
     {"sampling_topk", "sampling_topp"},
     "0, or above 1, with params.sampling_topp"},
    {[](const TranslateOptions& each) { return each.samples() && each.beam_width > 1; },
     {"beam_width", "sampling_topk", "sampling_topp"},
     "1 when params.sampling_topk is not 1, or params.sampling_topp is set"},
    {[](const TranslateOptions& each) { return each.minimum_decoding_length > each.maximum_decoding_length; },
     {"minimum_decoding_length", "maximum_decoding_length"},
     "at most params.maximum_decoding_length"},
    {[](const TranslateOptions& each) { return each.n_best > each.beam_width; },
     {"n_best"},
     "at most params.beam_width"}};

// By name, with its key.
std::pair<std::string_view, Json> look_up(const TranslateOptions& options, std::string_view name) {
  std::pair<std::string_view, Json> found;
  TranslateOptions::for_each(options, [&](const auto& option, const OptionRow& row) {
    if (row.name() == name) found = {row.key, option};
  });
  return found;
}

}  // namespace

TranslateOptions TranslateOptions::with(const OptionValues& given) const {
  OptionValues values = given;
  // Where there was a beam, a run may have chosen the penalty already.
  if (chooses_length_penalty(given)) values["length_penalty"] = beam_width > 1 ? length_penalty : 1;
  TranslateOptions result = *this;
  assign_all(result, values);
  if (result.sampling_topp < 1 && !given.contains("sampling_topk") && !samples())
    values["sampling_topk"] = result.sampling_topk = 0;
  for (const auto& [holds, names, remedy] : kContradictions) {
    if (!holds(result)) continue;
    for (const char* name : names) {
      if (!values.contains(name)) assign_all(result, {{name, look_up({}, name).second}});
    }
    const auto [key, value] = look_up(result, names.front());
    if (holds(result)) throw UserError("{} is '{}', but it must be {}.", key, value.dump(), remedy);
  }
  return result;
}

Json TranslateOptions::named(Naming naming) const {
  Json settings = Json::object();
  for_each(*this, [&](const auto& option, const OptionRow& row) {
    if (!(row.*naming).empty()) settings[row.*naming] = option;
  });
  return settings;
}

Json TranslateOptions::changed(Naming naming) const {
  Json settings = named(naming);
  const Json defaults = TranslateOptions().named(naming);
  for (const auto& [name, usual] : defaults.items()) {
    if (settings[name] == usual) settings.erase(name);
  }
  return settings;
}

std::vector<std::string> TranslateOptions::changed_but_unnamed(Naming naming) const {
  const Json all = changed(&OptionRow::key);
  std::vector<std::string> keys;
  for_each(*this, [&](const auto& /*option*/, const OptionRow& row) {
    if (row.key.starts_with("params.") && (row.*naming).empty() && all.contains(row.key)) keys.emplace_back(row.key);
  });
  return keys;
}

OptionValues values_in(const Json& settings, TranslateOptions::Naming naming) {
  OptionValues values = Json::object();
  const TranslateOptions any;
  TranslateOptions::for_each(any, [&](const auto& /*option*/, const OptionRow& row) {
    const auto value = settings.find(row.*naming);
    if (!(row.*naming).empty() && value != settings.end() && !value->is_null()) values[row.name()] = *value;
  });
  return values;
}

void read_options(Section section, OptionValues& given) {
  TranslateOptions read;
  TranslateOptions::for_each(read, [&]<typename T>(T& option, const OptionRow& row) {
    const std::string name(row.name());
    if (section.path_of(name) != row.key) return;
    const YAML::Node written = section.raw(name);
    if (name == "length_penalty" && written.Scalar() == "auto") {
      given[name] = "auto";
    } else if (!written.IsNull()) {
      if constexpr (kIsNumber<T>) {
        section.read(name, option, row.bounds);
      } else {
        section.read(name, option);
      }
      if (!name.ends_with("_language") || option != T()) given[name] = option;
    } else if (name.ends_with("_prefix") && section.is_explicit_null(name)) {
      given[name] = "";
    }
  });
}

void check_options(const OptionValues& given) {
  TranslateOptions{.beam_width = 1000, .maximum_decoding_length = kLongestSequence}.with(given);
}

Languages languages_in(const OptionValues& given) {
  return {given.value("source_language", ""), given.value("target_language", ""),
          given.value("source_language_token", ""), given.value("target_language_token", "")};
}

}  // namespace nmt
