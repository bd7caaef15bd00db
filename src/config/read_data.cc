#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "config/readers.h"

namespace nmt {
namespace {

// SentencePiece's trainer options, less those for its input, output and special tokens, which nmt-train sets.
constexpr std::array kTrainerOptions = {"vocab_size",
                                        "model_type",
                                        "character_coverage",
                                        "byte_fallback",
                                        "normalization_rule_name",
                                        "normalization_rule_tsv",
                                        "input_sentence_size",
                                        "seed_sentencepiece_size",
                                        "shrinking_factor",
                                        "max_sentence_length",
                                        "num_threads",
                                        "num_sub_iterations",
                                        "max_sentencepiece_length",
                                        "split_by_unicode_script",
                                        "split_by_number",
                                        "split_by_whitespace",
                                        "split_digits",
                                        "treat_whitespace_as_suffix",
                                        "allow_whitespace_only_pieces",
                                        "pretokenization_delimiter",
                                        "user_defined_symbols",
                                        "required_chars",
                                        "hard_vocab_limit",
                                        "use_all_vocab",
                                        "add_dummy_prefix",
                                        "remove_extra_whitespaces",
                                        "train_extremely_large_corpus",
                                        "unk_surface"};

// SentencePiece reads a list as one line of comma-separated values.
std::string to_csv(const std::vector<std::string>& values) {
  std::vector<std::string> fields;
  for (const std::string& value : values) {
    std::string& field = fields.emplace_back("\"");
    for (const char letter : value) field.append(letter == '"' ? 2 : 1, letter);
    field += '"';
  }
  return fmt::format("{}", fmt::join(fields, ","));
}

void read_subword_options(Section& section, SubwordSide& side) {
  section.read("model", side.model);
  if (!section.raw("sampling").IsNull()) {
    Section sampling = section.section("sampling");
    SubwordSampling& config = side.sampling.emplace();
    sampling.read("alpha", config.alpha, {0, 1});
    sampling.read("nbest_size", config.nbest_size, {-1, 512});
    if (config.nbest_size == 0 || config.nbest_size == 1)
      sampling.refuse("nbest_size", "-1 (all splits), or from 2 to 512");
    sampling.refuse_unknown_keys();
  }
  for (const std::string name : kTrainerOptions) {
    if (name == "vocab_size" || name == "input_sentence_size" || name == "max_sentence_length") {
      std::optional<int64_t> number;
      section.read(name, number, name == "vocab_size" ? Bounds{5, kMaxVocabularySize} : Bounds{0, 1'000'000'000});
      if (number) side.trainer_options[name] = std::to_string(*number);
      continue;
    }
    std::vector<std::string> values;
    section.read(name, values);
    if (values.empty()) continue;
    side.trainer_options[name] = section.raw(name).IsSequence() ? to_csv(values) : values.front();
  }
}

SubwordConfig read_subwords(Section subwords) {
  SubwordSide common;
  read_subword_options(subwords, common);
  const bool has_sides = subwords.has("source") || subwords.has("target");
  SubwordConfig config{.shared = !has_sides, .source = common, .target = common};
  subwords.read("shared", config.shared);
  if (config.shared && has_sides) subwords.refuse("shared", "false when source or target has options of its own");
  for (const auto& [name, side] : {std::pair{"source", &config.source}, std::pair{"target", &config.target}}) {
    if (subwords.has(name)) {
      Section own = subwords.section(name);
      read_subword_options(own, *side);
      own.refuse_unknown_keys();
    } else {
      subwords.raw(name);
    }
    if (!side->model.empty() && !side->trainer_options.empty()) {
      throw UserError(
          "data.subwords names the existing model '{}' and also {}, which is for learning one. Remove either.",
          side->model.string(), side->trainer_options.begin()->first);
    }
  }
  subwords.refuse_unknown_keys();
  return config;
}

void read_training_files(Section& data, DataConfig& config) {
  std::vector<Path> sources;
  std::vector<Path> targets;
  data.read("train_features_file", sources);
  data.read("train_labels_file", targets);
  if (!targets.empty() && !sources.empty() && targets.size() != sources.size())
    data.refuse("train_labels_file",
                fmt::format("{} file(s), one for each of data.train_features_file", sources.size()));
  targets.resize(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) config.train_files.push_back(pair_files(sources[i], targets[i]));
  auto& weights = config.train_files_weights = data.numbers("train_files_weights", kNonNegative);
  if (!weights.empty() && (weights.size() != sources.size() || std::ranges::max(weights) == 0)) {
    data.refuse("train_files_weights",
                fmt::format("{} number(s), one for each of data.train_features_file, and not all 0", sources.size()));
  }
}

void read_validation_files(Section& data, DataConfig& config) {
  Path source;
  std::vector<Path> references;
  data.read("eval_features_file", source);
  data.read("eval_labels_file", references);
  config.set_eval_files(source, references);
}

// The target always has both marks.
void read_sequence_controls(Section& data, DataConfig& config) {
  const auto read = [&](const std::string& key) -> std::optional<SequenceControls> {
    if (data.raw(key).IsNull()) return std::nullopt;
    Section section = data.section(key);
    SequenceControls marks;
    section.read("start", marks.start);
    section.read("end", marks.end);
    section.refuse_unknown_keys();
    return marks;
  };
  config.source_sequence_controls = read("source_sequence_controls");
  if (const auto target = read("target_sequence_controls"); target && !(target->start && target->end))
    data.refuse("target_sequence_controls", "{start: true, end: true}, since decoding needs both marks");
}

void read_splitting(Section& data, DataConfig& config) {
  data.read("source_vocabulary", config.source_vocabulary);
  data.read("target_vocabulary", config.target_vocabulary);
  if (config.source_vocabulary.empty() != config.target_vocabulary.empty()) {
    data.refuse(config.source_vocabulary.empty() ? "source_vocabulary" : "target_vocabulary",
                "a vocabulary file (the same file may serve both sides)");
  }
  const bool has_vocabularies = !config.source_vocabulary.empty();
  const ParallelFiles example = config.train_files.empty() ? ParallelFiles{} : config.train_files.front();
  const SubwordConfig tokenization{false, read_tokenization(data, "source_tokenization", example.source),
                                   read_tokenization(data, "target_tokenization", example.target)};
  if (!data.raw("subwords").IsNull()) {
    if (data.has("source_tokenization") || data.has("target_tokenization"))
      throw UserError(
          "data.subwords and data.source_tokenization or target_tokenization both say how to split the text. Keep "
          "one.");
    config.subwords = read_subwords(data.section("subwords"));
    if (has_vocabularies && (config.subwords->source.model.empty() || config.subwords->target.model.empty())) {
      throw UserError(
          "data.subwords learns its own vocabulary, so it can't be combined with data.source_vocabulary or "
          "data.target_vocabulary. Keep subwords for raw text, or the vocabularies for tokenized text.");
    }
  } else if (!tokenization.source.model.empty() || !tokenization.target.model.empty()) {
    config.subwords = tokenization;
    if (!has_vocabularies && (tokenization.source.model.empty() || tokenization.target.model.empty()))
      data.refuse("source_vocabulary",
                  "a vocabulary file, and data.target_vocabulary too, since one side has no subwords");
  }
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

ParallelFiles pair_files(const Path& source, const Path& target) {
  const bool names_one_table =
      source == target && (source.extension() == ".tsv" || source.stem().extension() == ".tsv");
  return {source, names_one_table ? Path() : target};
}

void DataConfig::set_eval_files(const Path& source, const std::vector<Path>& references) {
  eval_files = pair_files(source, references.empty() ? Path() : references.front());
  more_eval_references.assign(references.begin() + (references.empty() ? 0 : 1), references.end());
}

DataConfig read_data_section(Section data) {
  DataConfig config;
  read_training_files(data, config);
  read_validation_files(data, config);
  config.filters = read_filters(data.section("filters"));
  read_splitting(data, config);
  read_sequence_controls(data, config);
  data.read("source_language", config.source_language);
  data.read("target_language", config.target_language);
  data.refuse_unknown_keys();
  return config;
}

}  // namespace nmt
