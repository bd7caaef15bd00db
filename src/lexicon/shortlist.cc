#include "lexicon/shortlist.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <utility>

#include "lexicon/lexicon.h"

namespace nmt {
namespace {

constexpr size_t kFrequentTokens = 100;
constexpr size_t kTranslationsOfAToken = 20;
constexpr size_t kSourcesOfAToken = 5;  // So that a rare token is on the lists of its own sources.
constexpr float kLeastProbability = 0.0005F;

// Such a token can't stand in the text.
bool has_separator(const std::string& token) { return token.find_first_of(" \t\r\n") != std::string::npos; }

void sort_without_repeats(TokenIds& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

// For each word of one side, its likeliest links.
std::vector<Lexicon::Link> best_links(std::vector<Lexicon::Link> links, size_t side, size_t most) {
  const auto word_of = [side](const Lexicon::Link& link) { return side == 0 ? link.source : link.target; };
  std::ranges::stable_sort(
      links, {}, [&](const Lexicon::Link& link) { return std::pair(word_of(link), -link.probability[side]); });
  std::vector<Lexicon::Link> best;
  for (size_t i = 0; i < links.size(); ++i) {
    if (i < most || word_of(links[i - most]) != word_of(links[i])) best.push_back(links[i]);
  }
  return best;
}

}  // namespace

Shortlist::Shortlist(const TextPipeline& pipeline, std::string_view text)
    : pipeline_(pipeline), by_source_(pipeline.source.vocabulary().size()) {
  add_unconditional_tokens();
  add_text(text);
  sort();
}

void Shortlist::add_unconditional_tokens() {
  const Vocabulary& sources = pipeline_.source.vocabulary();
  const Vocabulary& targets = pipeline_.target.vocabulary();
  always_ = {kPadId, kBosId, kEosId, targets.unknown_id()};
  for (const std::string& token : pipeline_.protected_tokens) always_.push_back(targets.id(token));
  for (const std::string& token : pipeline_.prefix_tokens) always_.push_back(targets.id(token));
  for (TokenId id = 0; id < targets.size(); ++id) {
    const std::string& token = targets.tokens()[id];
    if (has_separator(token) || (token.size() == 6 && token.starts_with("<0x"))) always_.push_back(id);
    if (sources.has(token)) by_source_[sources.id(token)].push_back(id);
  }
}

void Shortlist::add_text(std::string_view text) {
  for (const auto line : std::views::split(text, '\n')) {
    const auto tab = std::ranges::find(line, '\t');
    const std::string source(line.begin(), tab);
    if (tab == line.end() || (!source.empty() && !pipeline_.source.vocabulary().has(source))) continue;
    TokenIds& list = source.empty() ? always_ : by_source_[pipeline_.source.vocabulary().id(source)];
    for (const auto token : std::views::split(std::string_view(tab + 1, line.end()), ' '))
      list.push_back(pipeline_.target.vocabulary().id({token.begin(), token.end()}));
  }
}

void Shortlist::sort() {
  sort_without_repeats(always_);
  for (TokenIds& list : by_source_) {
    std::erase_if(list, [&](TokenId id) { return std::ranges::binary_search(always_, id); });
    sort_without_repeats(list);
  }
}

void Shortlist::learn(std::span<const TokenPair> pairs, int threads) {
  std::vector<int64_t> counts(pipeline_.target.vocabulary().size());
  std::vector<WordPair> words;
  for (const auto& [source, target] : pairs) {
    for (const TokenId id : target) ++counts[id];
    words.push_back({{{source.begin(), source.end()}, {target.begin(), target.end()}}});
  }
  TokenIds by_count(counts.size());
  std::iota(by_count.begin(), by_count.end(), 0);
  std::ranges::stable_sort(by_count, std::greater(), [&](TokenId id) { return counts[id]; });
  std::ranges::copy(by_count | std::views::take(kFrequentTokens), std::back_inserter(always_));
  sort();
  std::vector<Lexicon::Link> links = Lexicon(words, threads).links(kLeastProbability);
  // The text has no line for a special token, and the others must be enough.
  std::erase_if(links, [&](const Lexicon::Link& link) {
    const std::string& token = pipeline_.source.vocabulary().tokens()[link.source];
    return !pipeline_.source.vocabulary().has(token) || has_separator(token) ||
           std::ranges::binary_search(always_, static_cast<TokenId>(link.target));
  });
  for (const auto& [side, most] : {std::pair{0, kTranslationsOfAToken}, {1, kSourcesOfAToken}}) {
    for (const Lexicon::Link& link : best_links(links, side, most))
      by_source_[link.source].push_back(static_cast<TokenId>(link.target));
  }
  sort();
}

TokenIds Shortlist::tokens_for(TokenSpan source) const {
  constexpr size_t kBits = 64;
  std::vector<uint64_t> is_listed(pipeline_.target.vocabulary().size() / kBits + 1);  // Sorting would take longer.
  const auto add = [&](const TokenIds& list) {
    for (const TokenId id : list) is_listed[id / kBits] |= uint64_t{1} << (id % kBits);
  };
  add(always_);
  for (const TokenId id : source) add(by_source_[id]);
  TokenIds all;
  for (size_t word = 0; word < is_listed.size(); ++word) {
    for (uint64_t bits = is_listed[word]; bits != 0; bits &= bits - 1)
      all.push_back(static_cast<TokenId>(word * kBits + std::countr_zero(bits)));
  }
  return all;
}

std::string Shortlist::to_text() const {
  std::string text;
  const auto add_line = [&](const std::string& source, const TokenIds& list) {
    if (list.empty() || has_separator(source)) return;
    char separator = '\t';
    text += source;
    for (const TokenId id : list) {
      const std::string& token = pipeline_.target.vocabulary().tokens()[id];
      if (!has_separator(token)) text += std::exchange(separator, ' ') + token;
    }
    text += '\n';
  };
  add_line("", always_);
  for (size_t id = 0; id < by_source_.size(); ++id)
    add_line(pipeline_.source.vocabulary().tokens()[id], by_source_[id]);
  return text;
}

}  // namespace nmt
