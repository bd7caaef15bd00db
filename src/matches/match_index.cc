#include "matches/match_index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/utf8.h"
#include "lexicon/words.h"

// Without the instruction, counting bits is a call.
#ifdef __x86_64__
#define NMT_COUNTS_BITS [[gnu::target("popcnt")]]
#else
#define NMT_COUNTS_BITS
#endif

namespace nmt {
namespace {

constexpr int64_t kMostPostingsRead = 100'000;
constexpr int64_t kMostComparisons = 2000;

// Gives up, with a result above `most`, once the distance must pass that.
size_t distance_in_words(std::span<const uint32_t> one, std::span<const uint32_t> other, size_t most) {
  std::array<uint16_t, MatchIndex::kLongestLine + 1> row;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::iota(row.begin(), row.begin() + std::ssize(other) + 1, 0);
  for (const uint32_t word : one) {
    int diagonal = row[0]++;
    int left = row[0];
    int least = left;
    for (size_t j = 0; j < other.size(); ++j) {
      const int above = row[j + 1];
      left = std::min(std::min(left, above) + 1, diagonal + static_cast<int>(word != other[j]));
      least = std::min(least, left);
      row[j + 1] = static_cast<uint16_t>(left);
      diagonal = above;
    }
    if (static_cast<size_t>(least) > most) return least;
  }
  return row[other.size()];
}

}  // namespace

MatchWords words_to_match(std::string_view masked) {
  const std::u32string letters = utf8::decode(masked);
  MatchWords words;
  for (const WordSpan& word : words_outside_tokens(letters)) words.push_back(key_of_word(word.in(letters)));
  return words;
}

// Closeness is kept as a fraction: `same_` words of `longer_`.
class MatchIndex::Search {
 public:
  Search(const MatchIndex& index, std::vector<uint32_t> ranks, const std::function<bool(uint32_t)>& may_take,
         double least)
      : index_(index),
        ranks_(std::move(ranks)),
        signature_(signature_of(ranks_)),
        may_take_(may_take),
        same_(std::lround(100 * least)) {}

  std::optional<Match> run() {
    std::vector<uint32_t> rarest_first = ranks_;
    std::ranges::sort(rarest_first);
    for (size_t i = 0; i < ranks_.size() && may_reach(ranks_.size() - i, ranks_.size()); ++i) {
      if (i == 0 || rarest_first[i] != rarest_first[i - 1]) read_postings(rarest_first[i], ranks_.size() - i);
    }
    if (!best_) return std::nullopt;
    return Match{*best_, static_cast<double>(same_) / static_cast<double>(longer_)};
  }

 private:
  bool may_reach(size_t same, size_t longer) const { return same * longer_ >= same_ * longer; }

  // A unit that has none of the line's rarer words shares at most `rest` with it.
  NMT_COUNTS_BITS void read_postings(uint32_t rank, size_t rest) {
    const size_t own = ranks_.size();
    const Posting* const end = index_.postings_.data() + index_.posting_starts_[rank + 1];
    const Posting* each = std::partition_point(index_.postings_.data() + index_.posting_starts_[rank], end,
                                               [&](const Posting& one) { return !may_reach(one.length, own); });
    for (; each != end && may_reach(rest, each->length) && postings_left_ > 0 && comparisons_left_ > 0; ++each) {
      --postings_left_;
      const size_t longer = std::max<size_t>(own, each->length);
      if (!may_reach(each->rest, longer)) continue;
      const auto [low, high] = index_.signatures_[each->unit];
      const size_t only_own = __builtin_popcountll(signature_[0] & ~low) + __builtin_popcountll(signature_[1] & ~high);
      const size_t only_its = __builtin_popcountll(low & ~signature_[0]) + __builtin_popcountll(high & ~signature_[1]);
      if (would_win(std::min({own - only_own, each->length - only_its, rest, size_t{each->rest}}), longer, each->unit))
        compare(each->unit, longer);
    }
  }

  bool would_win(size_t same, size_t longer, uint32_t unit) const {
    return same * longer_ > same_ * longer || (may_reach(same, longer) && (!best_ || unit > *best_));
  }

  void compare(uint32_t unit, size_t longer) {
    --comparisons_left_;
    const size_t most = longer - (same_ * longer + longer_ - 1) / longer_;
    const size_t same = longer - distance_in_words(ranks_, index_.words_of(unit), most);
    if (!would_win(same, longer, unit) || (may_take_ && !may_take_(unit))) return;
    best_ = unit;
    same_ = same;
    longer_ = longer;
  }

  const MatchIndex& index_;
  std::vector<uint32_t> ranks_;
  Signature signature_;
  const std::function<bool(uint32_t)>& may_take_;
  std::optional<uint32_t> best_;
  size_t longer_ = 100;
  size_t same_;
  int64_t postings_left_ = kMostPostingsRead;
  int64_t comparisons_left_ = kMostComparisons;
};

MatchIndex::Signature MatchIndex::signature_of(std::span<const uint32_t> ranks) {
  Signature signature{};
  for (const uint32_t rank : ranks) signature[rank >> 6U & 1U] |= uint64_t{1} << (rank & 63U);
  return signature;
}

MatchIndex::MatchIndex(std::vector<MatchWords> units) {
  for (MatchWords& unit : units) {
    if (unit.size() > kLongestLine) unit.clear();
  }
  rank_words(units);
  starts_.push_back(0);
  for (MatchWords& unit : units) {
    for (const uint32_t word : std::exchange(unit, {})) words_.push_back(ranks_[word]);
    starts_.push_back(words_.size());
    signatures_.push_back(signature_of(words_of(static_cast<uint32_t>(signatures_.size()))));
  }
  list_units();
}

void MatchIndex::rank_words(const std::vector<MatchWords>& units) {
  for (const MatchWords& unit : units) {
    for (const uint32_t word : unit) ++ranks_[word];
  }
  std::vector<std::pair<uint32_t, uint32_t>> by_count;
  by_count.reserve(ranks_.size());
  for (const auto& [word, count] : ranks_) by_count.emplace_back(count, word);
  std::ranges::sort(by_count);
  for (uint32_t rank = 0; const auto& [count, word] : by_count) ranks_[word] = ++rank;
}

// A unit is listed under its rarest words, until too few are left for a match.
void MatchIndex::list_units() {
  std::vector<uint32_t> by_length(signatures_.size());
  std::iota(by_length.rbegin(), by_length.rend(), 0);  // The last first, since it wins a tie.
  std::ranges::stable_sort(by_length, {}, [&](uint32_t unit) { return words_of(unit).size(); });
  std::vector<uint32_t> ranks;
  const auto for_each_posting = [&](const auto& visit) {
    for (const uint32_t unit : by_length) {
      ranks.assign(words_of(unit).begin(), words_of(unit).end());
      std::ranges::sort(ranks);
      const auto length = static_cast<uint16_t>(ranks.size());
      for (uint16_t i = 0; i < length && length - i >= kLeastCloseness * length; ++i) {
        if (i == 0 || ranks[i] != ranks[i - 1])
          visit(ranks[i], Posting{unit, length, static_cast<uint16_t>(length - i)});
      }
    }
  };
  posting_starts_.resize(ranks_.size() + 2);
  for_each_posting([&](uint32_t rank, Posting) { ++posting_starts_[rank + 1]; });
  std::partial_sum(posting_starts_.begin(), posting_starts_.end(), posting_starts_.begin());
  postings_.resize(posting_starts_.back());
  std::vector<size_t> next = posting_starts_;
  for_each_posting([&](uint32_t rank, Posting posting) { postings_[next[rank]++] = posting; });
}

std::optional<Match> MatchIndex::closest(const MatchWords& line, const std::function<bool(uint32_t)>& may_take,
                                         double least) const {
  if (line.size() > kLongestLine) return std::nullopt;
  std::vector<uint32_t> ranks;
  ranks.reserve(line.size());
  for (const uint32_t word : line) {
    const auto found = ranks_.find(word);
    ranks.push_back(found != ranks_.end() ? found->second : 0);
  }
  return Search(*this, std::move(ranks), may_take, std::max(least, kLeastCloseness)).run();
}

}  // namespace nmt
