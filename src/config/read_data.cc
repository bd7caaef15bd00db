#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "config/readers.h"
#include "text/csv.h"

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

// As in OpenNMT-tf, a key that names no side serves each side that lacks its own.
std::string key_for(Section& data, const std::string& side, const std::string& name) {
  const std::string own = side + "_" + name;
  data.raw(own);
  return data.raw(name).IsNull() || data.has(own) ? own : name;
}

// The target always has both BOS and EOS.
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
  const std::string source_key = key_for(data, "source", "sequence_controls");
  config.source_sequence_controls = read(source_key);
  config.controls_name_no_side = source_key == "sequence_controls";
  const std::string target_key = key_for(data, "target", "sequence_controls");
  if (const auto target = read(target_key); !target || (target->start && target->end)) return;
  if (target_key != "sequence_controls")
    data.refuse(target_key, "{start: true, end: true}, since decoding needs both BOS and EOS");
  log::info("Note: data.sequence_controls is only for the source here. The target always has both BOS and EOS.");
}

void read_splitting(Section& data, DataConfig& config) {
  data.read(key_for(data, "source", "vocabulary"), config.source_vocabulary);
  data.read(key_for(data, "target", "vocabulary"), config.target_vocabulary);
  if (config.source_vocabulary.empty() != config.target_vocabulary.empty()) {
    data.refuse(config.source_vocabulary.empty() ? "source_vocabulary" : "target_vocabulary",
                "a vocabulary file (the same file may serve both sides)");
  }
  const bool has_vocabularies = !config.source_vocabulary.empty();
  config.source_tokenization = read_tokenization(data, key_for(data, "source", "tokenization"));
  config.target_tokenization = read_tokenization(data, key_for(data, "target", "tokenization"));
  if (config.needs_opennmt() && !has_vocabularies)
    data.refuse("source_vocabulary", "a vocabulary file, and data.target_vocabulary too. build_vocab makes them");
  const SubwordConfig tokenization{false, config.source_tokenization.subwords, config.target_tokenization.subwords};
  if (!data.raw("subwords").IsNull()) {
    if (data.has("source_tokenization") || data.has("target_tokenization") || data.has("tokenization"))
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

void read_protected_tokens(Section& data, DataConfig& config) {
  data.read("protected_tokens", config.protected_tokens);
  std::vector<std::string> tokens = config.protected_tokens;
  for (const ParallelFiles& files : config.train_files) {
    std::istringstream words(files.prefixes.source + " " + files.prefixes.target);
    tokens.insert(tokens.end(), std::istream_iterator<std::string>(words), {});
  }
  for (const std::string& token : tokens) {
    if (is_special_token(token) || token.empty() || token.find_first_of(" \t\r\n") != std::string::npos ||
        !utf8::is_valid(token)) {
      throw UserError(
          "'{}' can't be in data.protected_tokens or a prefix: such a token is one word, and not <blank>, <s>, </s> or "
          "<unk>.",
          token);
    }
  }
}

}  // namespace

DataConfig read_data_section(Section data) {
  DataConfig config;
  read_corpus_files(data, config);
  read_protected_tokens(data, config);
  read_splitting(data, config);
  if (!config.marks.empty() && !config.source_vocabulary.empty() && !config.subwords)
    throw UserError(
        "data.augmentation.terms and matches are for raw text with SentencePiece, which this model lacks. Remove them, "
        "or use data.subwords. A glossary works without them.");
  read_sequence_controls(data, config);
  data.refuse_unknown_keys();
  return config;
}

}  // namespace nmt
