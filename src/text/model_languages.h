#pragma once

#include "spec/translate_options.h"

namespace nmt {

// A direction that a model was trained in, and the prefixes that ask for it.
struct LanguagePair {
  std::string source;  // Empty if it is unknown.
  std::string target;
  Prefixes prefixes;
  bool is_published = false;

  bool operator==(const LanguagePair&) const = default;
};

// How a model is asked for a pair that it doesn't list.
enum class LanguageSignal : uint8_t {
  kNone,           // It can't be.
  kTargetTag,      // The source starts with the target's tag, as in OPUS-MT and MADLAD.
  kTagOnEachSide,  // Each side starts with its own, as in NLLB and M2M100.
  kRequest,        // The source starts with a request in English, as in T5.
};

// The languages of a model, whether it was trained here or imported.
struct ModelLanguages {
  std::vector<LanguagePair> pairs;
  LanguageSignal signal = LanguageSignal::kNone;
  std::vector<std::string> tags;  // Of a published model, which pairs them freely.

  // Their form shows the signal.
  static ModelLanguages with_tags(std::vector<std::string> tags);

  bool is_told() const { return signal != LanguageSignal::kNone; }
  bool tags_both_sides() const { return signal == LanguageSignal::kTagOnEachSide; }

  // A tag among the prefixes knows the target better than the configuration, which names one for all corpora.
  void add_trained(LanguagePair pair);
  // For T5, whose configuration lists them.
  void add_request(const std::string& source, const std::string& target, const std::string& request);

  // The tags that `code` may stand for.
  std::vector<std::string> tags_for(const std::string& code) const;
  // The one for a code or a tag. Refuses a wrong or an ambiguous one, with the candidates. `key` is where it was given.
  std::string tag_for(const std::string& code, std::string_view key, bool is_tag = false) const;
  // The one that this model would have for a language that it lacks.
  std::string new_tag(const std::string& code) const;

  // Puts a published model's signal before the prefixes, unless those have one.
  Prefixes signalled(Prefixes prefixes, const Languages& languages) const;

  // For a model whose own options are `usual`. Their prefixes stand for its usual languages, so they give way to others
  // that are `given`. Refuses a pair that it can't be asked for, if it can be asked for any.
  Prefixes prefixes_to_translate(const TranslateOptions& usual, const OptionValues& given) const;

 private:
  std::optional<Prefixes> listed_prefixes(const TranslateOptions& usual, const Languages& wanted) const;
};

}  // namespace nmt
