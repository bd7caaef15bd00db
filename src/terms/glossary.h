#pragma once

#include <span>
#include <unordered_map>

#include "io/text_pair.h"
#include "terms/term_forms.h"
#include "text/tag_remover.h"

namespace nmt {

// One place where a line has an entry of the glossary.
struct FoundTerm {
  size_t begin = 0;  // In bytes.
  size_t end = 0;
  std::string source;                     // As the glossary has it.
  std::vector<std::string> translations;  // Any of them will do, and the first is preferred.
  bool follows_term = false;              // Right after another one, so the two may become one word.
};

// Finds a client's terms in sources, and their translations in what was made of those. Safe to share between threads.
class Glossary {
 public:
  // Pairs of one source are its several translations. A name that stays as it is has two equal sides.
  // The languages may be empty. `placeholders` are the model's kinds; the usual ones count in any case.
  Glossary(std::span<const TextPair> entries, const std::string& source_language, const std::string& target_language,
           std::vector<std::string> placeholders = {});

  size_t size() const { return entries_.size(); }
  const Inflection& target_inflection() const { return target_inflection_; }

  // In order. Of terms that overlap, the longest is taken. The line may be masked or raw.
  std::vector<FoundTerm> find(std::string_view line) const;

  // The places in `terms` of those that the translation lacks. It must have a term as often as the source does.
  std::vector<size_t> missing(std::span<const FoundTerm> terms, const std::string& translation) const;

 private:
  struct Entry {
    std::string source;
    std::u32string folded;
    std::vector<std::string> translations;
    bool needs_capitals = false;
    uint64_t second_word = 0;  // See key_of_second_word().
  };
  struct Hit {
    size_t begin;  // In bytes.
    size_t end;
    const Entry* entry;
    bool is_uninflected;
    size_t same_bytes;  // At the start of the entry and of what the line has.
  };

  std::vector<Hit> all_hits(std::string_view line) const;
  size_t count_in(const FoundTerm& term, const FoldedText& translation) const;
  std::string without_tags(const std::string& text) const;

  Inflection source_inflection_;
  Inflection target_inflection_;
  Masker masker_;
  TagRemover tag_remover_;
  std::vector<Entry> entries_;
  std::unordered_map<uint64_t, std::vector<uint32_t>> by_start_;  // By a hash of the letters that no ending changes.
};

// How well a set of translations keeps to a glossary.
struct TermScore {
  struct Missed {
    std::string source;
    std::string translation;
    int64_t missed = 0;
    int64_t found = 0;
  };

  std::optional<double> percent;  // Of the terms in the sources, if there are any, that came out.
  std::vector<Missed> missed;     // The most often first.
};

TermScore score_terms(const Glossary& glossary, std::span<const std::string> sources,
                      std::span<const std::string> translations);

}  // namespace nmt
