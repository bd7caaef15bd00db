#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace nmt {

// A match's closeness is 1 less the edit distance in words over the longer length. Below this it is no match.
constexpr double kLeastCloseness = 0.6;

// The words by which a masked line is matched. Letter case, punctuation and placeholders don't count.
using MatchWords = std::vector<uint32_t>;
MatchWords words_to_match(std::string_view masked);

struct Match {
  uint32_t unit = 0;
  double closeness = 0;
};

// Finds the closest of many lines, by prefix filtering (Xiao and others, 2008): two close lines share one of the rarest
// words of each. Safe to share between threads.
class MatchIndex {
 public:
  static constexpr size_t kLongestLine = 500;  // In words. A longer one has no match.

  explicit MatchIndex(std::vector<MatchWords> units);

  // Of units that are equally close, the last. `may_take` is asked only about one that would be the best so far.
  // It is what an exhaustive search finds, unless very many units have the line's rarest words.
  // A higher `least` makes it quicker.
  std::optional<Match> closest(const MatchWords& line, const std::function<bool(uint32_t)>& may_take = {},
                               double least = kLeastCloseness) const;

 private:
  using Signature = std::array<uint64_t, 2>;  // A bit for each word.

  struct Posting {
    uint32_t unit;
    uint16_t length;
    uint16_t rest;  // Of the unit's words, from this one on, with the rarest first.
  };
  class Search;

  static Signature signature_of(std::span<const uint32_t> ranks);
  std::span<const uint32_t> words_of(uint32_t unit) const {
    return std::span(words_).subspan(starts_[unit], starts_[unit + 1] - starts_[unit]);
  }
  void rank_words(const std::vector<MatchWords>& units);
  void list_units();

  std::unordered_map<uint32_t, uint32_t> ranks_;  // From 1, for the rarest word. 0 is for one that no unit has.
  std::vector<uint32_t> words_;                   // As ranks.
  std::vector<size_t> starts_;
  std::vector<Signature> signatures_;
  std::vector<Posting> postings_;  // By rank, and then by length.
  std::vector<size_t> posting_starts_;
};

}  // namespace nmt
