#pragma once

#include "io/text_pair.h"
#include "matches/match_index.h"
#include "text/masker.h"

namespace nmt {

constexpr double kLeastClosenessToUse = 0.7;  // Poorer matches teach a model, but make its translations worse.

// The translation of a match for `line`. A variable or an address that `line` lacks gives way to the one that it has in
// that place, so that a model which reads those as text can't copy a wrong one. All three are masked as for that model.
std::string with_variables_of(std::string_view line, const TextPair& match);

// A model would copy the sign of a label such as _File into the translation of a `line` that has none.
TextPair without_accelerator(TextPair match, std::string_view line);

// A client's earlier translations. Of units that serve equally well, the last is taken. One in the line's own context
// serves best, and one in another context least. Safe to share between threads.
class TranslationMemory {
 public:
  struct Options {
    std::vector<std::string> placeholders;  // The model's kinds. The usual ones count in any case.
    bool finds_close_matches = true;
    std::vector<std::string> held_out;  // A unit whose source has the words of one of these is left out.
    int threads = 1;
  };

  using Contexts = std::unordered_map<size_t, std::string>;  // By the places of the units that have one.

  // Only a text with the same line breaks gets a translation that has some.
  TranslationMemory(std::vector<TextPair> units, const Options& options, const Contexts& contexts = {});

  size_t size() const { return units_.size(); }
  size_t held_out_units() const { return held_out_units_; }

  struct Found {
    std::optional<std::string> exact;  // The translation of a source that differs at most in its placeholders.
    const TextPair* close = nullptr;   // Otherwise, perhaps.
    double closeness = 0;
  };
  Found find(std::string_view line, std::string_view context = "") const;
  bool has_exact(std::string_view line) const { return exact_translation(masker_.mask(line), "").has_value(); }

 private:
  std::optional<std::string> exact_translation(const MaskedLine& line, std::string_view context) const;

  Masker masker_;
  std::vector<TextPair> units_;
  size_t held_out_units_ = 0;
  // By the hashes of each source: raw, masked, without its tags, and with its line breaks. Also by each in its context.
  std::unordered_map<uint64_t, uint32_t> by_text_;
  // By unit: the targets of sources that have several lines or tabs, as they were written.
  std::unordered_map<uint32_t, std::string> with_breaks_;
  std::optional<MatchIndex> index_;
};

}  // namespace nmt
