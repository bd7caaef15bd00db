#pragma once

#include <array>
#include <string>

#include "base/json.h"
#include "base/random.h"
#include "base/yaml_section.h"
#include "spec/special_tokens.h"

// How to translate. Each option is declared here alone, for the configuration, checkpoints, exports and requests.
namespace nmt {

enum class AlignmentFormat : uint8_t { kNone, kHard, kSoft };

// By `length_penalty: auto`. Of equal scores the first wins.
inline constexpr std::array kLengthPenaltiesTried = {1.0, 0.5, 1.5, 2.0, 3.0};

// Each may be empty. A token wins over a code.
struct Languages {
  std::string source;
  std::string target;
  std::string source_token;
  std::string target_token;
};

struct OptionRow {
  std::string_view key;  // In the configuration. Its last part is the option's name.
  Bounds bounds{0, 0};
  std::string_view in_ctranslate2;  // These two are empty where that program has no such option.
  std::string_view in_transformers;
  std::string_view stored_as = name();  // In usage.json. Empty if it is for one call only.

  std::string_view name() const { return key.substr(key.find('.') + 1); }
};

// The options that one configuration or request names: an object, by their names.
using OptionValues = Json;

struct TranslateOptions {
  int64_t beam_width = 1;
  double length_penalty = 0;
  int64_t minimum_decoding_length = 0;
  int64_t maximum_decoding_length = 250;
  double coverage_penalty = 0;
  int64_t no_repeat_ngram_size = 0;
  double repetition_penalty = 1;
  int64_t sampling_topk = 1;  // 0: all tokens.
  double sampling_topp = 1;
  double sampling_temperature = 1;
  bool replace_unknown_target = false;
  int64_t n_best = 1;  // 0: the whole beam.
  bool split_sentences = false;
  bool match_capitals = false;
  bool shortlist = false;
  Prefixes prefixes;
  Languages languages;

  // These three are the caller's own.
  uint64_t seed = kDefaultSeed;
  bool wants_alignments = false;
  bool wants_assessments = false;

  template <typename Options, typename Visitor>
  static void for_each(Options& all, const Visitor& visit) {
    visit(all.beam_width, {"params.beam_width", {1, 1000}, "beam_size", "num_beams"});
    visit(all.length_penalty, {"params.length_penalty", {0, 10}, "length_penalty", "length_penalty"});
    visit(all.minimum_decoding_length,
          {"params.minimum_decoding_length", {0, 100'000}, "min_decoding_length", "min_length"});
    visit(all.maximum_decoding_length,
          {"params.maximum_decoding_length", {1, 100'000}, "max_decoding_length", "max_length"});
    visit(all.coverage_penalty, {"params.coverage_penalty", {0, 10}, "coverage_penalty"});
    visit(all.no_repeat_ngram_size,
          {"params.no_repeat_ngram_size", {0, 1000}, "no_repeat_ngram_size", "no_repeat_ngram_size"});
    visit(all.repetition_penalty,
          {"params.repetition_penalty", {0.01, 100}, "repetition_penalty", "repetition_penalty"});
    visit(all.sampling_topk, {"params.sampling_topk", {0, kMaxVocabularySize}, "sampling_topk", "top_k"});
    visit(all.sampling_topp, {"params.sampling_topp", {kPositive.low, 1}, "sampling_topp", "top_p"});
    visit(all.sampling_temperature,
          {"params.sampling_temperature", {1e-3, 1e3}, "sampling_temperature", "temperature"});
    visit(all.replace_unknown_target, {.key = "params.replace_unknown_target", .in_ctranslate2 = "replace_unknowns"});
    visit(all.n_best, {.key = "infer.n_best", .bounds = {0, 1000}, .stored_as = ""});
    visit(all.split_sentences, {"infer.split_sentences"});
    visit(all.match_capitals, {"infer.match_capitals"});
    visit(all.shortlist, {"infer.shortlist"});
    visit(all.prefixes.source, {.key = "infer.features_prefix", .stored_as = "source_prefix"});
    visit(all.prefixes.target, {.key = "infer.labels_prefix", .stored_as = "target_prefix"});
    visit(all.languages.source, {"data.source_language"});
    visit(all.languages.target, {"data.target_language"});
    visit(all.languages.source_token, {.key = "data.source_language_token", .stored_as = ""});
    visit(all.languages.target_token, {.key = "data.target_language_token", .stored_as = ""});
  }

  // The one rule: what is `given` wins, and an earlier value that would contradict it goes back to its default.
  // So a request wins over the configuration, that over the checkpoint, and that over the defaults.
  // Refuses a wrong value, and a contradiction that remains.
  TranslateOptions with(const OptionValues& given) const;

  // A column of OptionRow.
  using Naming = std::string_view OptionRow::*;
  Json named(Naming naming) const;
  Json changed(Naming naming) const;                                  // Only those that aren't at their defaults.
  std::vector<std::string> changed_but_unnamed(Naming naming) const;  // Their keys, of those of the search.

  bool samples() const { return sampling_topk != 1; }
  int64_t translations_wanted() const { return n_best > 0 ? n_best : beam_width; }
};

// Of another program's `settings`, or a checkpoint's.
OptionValues values_in(const Json& settings, TranslateOptions::Naming naming);

// Adds those that one section of the configuration has.
void read_options(Section section, OptionValues& given);

// Refuses what contradicts itself, whatever a model may add to it.
void check_options(const OptionValues& given);

Languages languages_in(const OptionValues& given);
inline bool chooses_length_penalty(const OptionValues& given) {
  return given.value("length_penalty", Json()) == "auto";
}

}  // namespace nmt
