#include <algorithm>
#include <regex>

#include "base/error.h"
#include "base/units.h"
#include "config/readers.h"
#include "text/masker.h"

namespace nmt {
namespace {

std::vector<std::string> read_prefixes(Section& data, const std::string& key, size_t files) {
  std::vector<std::string> prefixes;
  data.read(key, prefixes);
  if (!prefixes.empty() && prefixes.size() != files)
    data.refuse(key, fmt::format("{}, one for each of data.train_features_file, with '' for none",
                                 count_of(static_cast<int64_t>(files), "text")));
  prefixes.resize(files);
  return prefixes;
}

void read_training_files(Section& data, DataConfig& config) {
  std::vector<Path> sources;
  std::vector<Path> targets;
  data.read("train_features_file", sources);
  data.read("train_labels_file", targets);
  if (!targets.empty() && !sources.empty() && targets.size() != sources.size())
    data.refuse("train_labels_file",
                fmt::format("{}, one for each of data.train_features_file", count_of(std::ssize(sources), "file")));
  targets.resize(sources.size());
  const auto source_prefixes = read_prefixes(data, "train_features_prefix", sources.size());
  const auto target_prefixes = read_prefixes(data, "train_labels_prefix", sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    ParallelFiles& files = config.train_files.emplace_back(pair_files(sources[i], targets[i]));
    files.prefixes = {source_prefixes[i], target_prefixes[i]};
    files.reading = config.reading;
  }
  auto& weights = config.train_files_weights = data.numbers("train_files_weights", kNonNegative);
  if (!weights.empty() && (weights.size() != sources.size() || std::ranges::max(weights) == 0)) {
    data.refuse("train_files_weights", fmt::format("{}, one for each of data.train_features_file, and not all 0",
                                                   count_of(std::ssize(sources), "number")));
  }
  data.read("train_files_temperature", config.train_files_temperature, {0.1, 1000});
  if (config.train_files_temperature && !weights.empty())
    throw UserError(
        "data.train_files_temperature and data.train_files_weights both say how to mix the corpora. Keep one.");
}

// `start` goes before each key.
void read_validation_set(Section& section, const std::string& start, const std::string& name, DataConfig& config) {
  Path source;
  std::vector<Path> references;
  section.read(start + "features_file", source);
  section.read(start + "labels_file", references);
  ValidationFiles set = config.validation_files(name, source, references);
  section.read(start + "features_prefix", set.files.prefixes.source);
  section.read(start + "labels_prefix", set.files.prefixes.target);
  if (!source.empty()) config.eval_sets.push_back(set);
  if (source.empty() && start.empty()) section.refuse(start + "features_file", "a text or TMX file");
}

void read_validation_sets(Section& data, DataConfig& config) {
  read_validation_set(data, "eval_", kDefaultSetName, config);
  const YAML::Node given = data.raw("eval_sets");
  Section sets(given, data.path_of("eval_sets"));
  for (const auto& entry : given) {
    const std::string& name = entry.first.Scalar();
    if (entry.second.IsNull()) continue;
    if (!std::regex_match(name.substr(0, 80), std::regex("[A-Za-z0-9_-]{1,64}")) || name == "txt" ||
        std::ranges::count(config.eval_sets, name, &ValidationFiles::name) > 0) {
      throw UserError("'{}' can't name one of data.eval_sets. Use another name, of letters, digits, - and _.", name);
    }
    Section set = sets.section(name);
    read_validation_set(set, "", name, config);
    set.refuse_unknown_keys();
  }
  std::string main;
  data.read("main_eval_set", main);
  if (main.empty()) return;
  const auto found = std::ranges::find(config.eval_sets, main, &ValidationFiles::name);
  config.judges_by_mean = found == config.eval_sets.end() && main == "mean";
  if (config.judges_by_mean) return;
  if (found == config.eval_sets.end()) data.refuse("main_eval_set", "the name of one of data.eval_sets, or mean");
  std::rotate(config.eval_sets.begin(), found, found + 1);
}

// A plain word is more likely a slip than a pattern.
void read_placeholders(Section& data, DataConfig& config) {
  constexpr size_t kMostPatterns = 100;
  data.read("placeholders", config.placeholders);
  const auto is_slip = [](const std::string& kind) {
    return !placeholder_kinds().contains(kind) &&
           kind.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos;
  };
  if (config.placeholders.size() > kMostPatterns || std::ranges::any_of(config.placeholders, is_slip))
    data.refuse("placeholders", "up to 100 of markup, printf, braces, urls and regular expressions");
  const Masker compiles(config.placeholders);
}

AugmentationConfig read_augmentation(Section section) {
  AugmentationConfig shares;
  for (const auto& [key, share] : kAugmentations) section.read(key, shares.*share, {0, 1});
  section.refuse_unknown_keys();
  return shares;
}

FilterConfig read_filters(Section filters) {
  FilterConfig config;
  filters.read("duplicates", config.duplicates);
  filters.read("copies", config.copies);
  filters.read("max_length_ratio", config.max_length_ratio, {1, 1000});
  filters.read("validation_pairs", config.validation_pairs);
  filters.refuse_unknown_keys();
  return config;
}

}  // namespace

void read_corpus_files(Section& data, DataConfig& config) {
  data.read("source_language", config.reading.source_language);
  data.read("target_language", config.reading.target_language);
  data.read("source_column", config.reading.source_column);
  data.read("target_column", config.reading.target_column);
  if (config.reading.source_column.empty() != config.reading.target_column.empty())
    throw UserError("data.source_column and data.target_column go together. Set both, or neither.");
  read_placeholders(data, config);
  if (!data.raw("augmentation").IsNull()) config.augmentation = read_augmentation(data.section("augmentation"));
  config.marks = config.augmentation.marks();
  config.reading.placeholders =
      data.choice("tmx_inline_codes", config.placeholders.empty() ? 0 : 1, {"strip", "placeholders"}) == 1;
  read_training_files(data, config);
  read_validation_sets(data, config);
  config.filters = read_filters(data.section("filters"));
}

}  // namespace nmt
