#pragma once

#include <map>
#include <set>
#include <string>

#include "base/json.h"

// The OpenNMT Tokenizer, written from its manual and from comparing with it.
namespace nmt::opennmt {

constexpr std::string_view kJoiner = "￭";
constexpr std::string_view kSpacerMark = "▁";

// The options that name a file.
constexpr const char* kBpeFile = "bpe_model_path";
constexpr const char* kSentencePieceFile = "sp_model_path";
constexpr const char* kRestrictionFile = "vocabulary_path";

// OpenNMT-tf's CharacterTokenizer, which takes no options, is one more mode here.
constexpr const char* kCharacterTokenizer = "CharacterTokenizer";

// All that a tokenizer is made from.
struct Description {
  Json options = Json::object();             // As pyonmttok.Tokenizer takes them, less those that name a file.
  std::map<std::string, std::string> files;  // Their contents, by the option.

  bool operator==(const Description&) const = default;
};

enum class Mode : uint8_t { kConservative, kAggressive, kChar, kSpace, kNone, kEachCharacter };

struct Settings {
  // Refuses an option that is unknown, of the wrong type, or at odds with another. `name` is for those messages.
  static Settings from(const Description& description, const std::string& name);

  Mode mode = Mode::kConservative;
  std::string lang;
  std::string joiner{kJoiner};
  bool no_substitution = false;
  bool with_separators = false;
  bool allow_isolated_marks = false;
  bool case_markup = false;
  bool soft_case_regions = false;
  bool joiner_annotate = false;
  bool joiner_new = false;
  bool spacer_annotate = false;
  bool spacer_new = false;
  bool preserve_placeholders = false;
  bool preserve_segmented_tokens = false;
  bool support_prior_joiners = false;
  bool segment_case = false;
  bool segment_numbers = false;
  bool segment_alphabet_change = false;
  std::set<int> segment_alphabet;  // ICU's codes of scripts.
  double bpe_dropout = 0;
  int64_t vocabulary_threshold = 0;
  int64_t sp_nbest_size = 0;
  double sp_alpha = 0.1;

  bool samples() const { return bpe_dropout > 0 || (sp_nbest_size != 0 && sp_nbest_size != 1); }
};

// The options with which the tokens of a line don't vary.
Json without_sampling(Json options);

}  // namespace nmt::opennmt
