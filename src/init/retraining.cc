#include "init/retraining.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"

namespace nmt {
namespace {

void require_new_text(const std::vector<std::vector<KeptPairs>>& directions) {
  const auto keeps_a_pair = [](const KeptPairs& corpus) {
    return corpus.is_rejected.empty() || std::ranges::count(corpus.is_rejected, false) > 0;
  };
  if (std::ranges::any_of(directions | std::views::join | std::views::drop(1), keeps_a_pair)) return;
  throw UserError(
      "cleaning leaves no pair of the new text, so there is nothing to learn. Run clean on it to see why, or give "
      "--no_cleaning.");
}

// Returns their number.
int64_t reject_corrected_pairs(KeptPairs& old, std::span<const KeptPairs> added) {
  const auto key_of_source = [](const TextPair& pair) { return hash_bytes(utf8::trim(pair.source)); };
  const auto key_of_pair = [&](const TextPair& pair) {
    return hash_bytes(utf8::trim(pair.target), key_of_source(pair));
  };
  std::unordered_set<uint64_t> sources;
  std::unordered_set<uint64_t> pairs;
  for (const KeptPairs& corpus : added) {
    corpus.for_each([&](const TextPair& pair) {
      if (!pair.has_two_columns || utf8::is_blank(pair.target)) return;
      sources.insert(key_of_source(pair));
      pairs.insert(key_of_pair(pair));
    });
  }
  int64_t corrected = 0;
  size_t number = 0;
  old.for_each_row([&](const Row& row) {
    if (number == old.is_rejected.size()) old.is_rejected.push_back(false);
    if (!old.is_rejected[number] && sources.contains(key_of_source(row.pair)) &&
        !pairs.contains(key_of_pair(row.pair))) {
      old.is_rejected[number] = true;
      ++corrected;
    }
    ++number;
  });
  return corrected;
}

}  // namespace

void add_new_text(std::vector<std::vector<KeptPairs>>& directions) {
  require_new_text(directions);
  std::vector<KeptPairs>& corpora = directions.front();
  if (const int64_t corrected = reject_corrected_pairs(corpora.front(), std::span(corpora).subspan(1)); corrected > 0)
    log::info("Replaced:    {} whose source the new text translates otherwise", count_of(corrected, "old pair"));
}

}  // namespace nmt
