#include "translate/constraints.h"

#include <algorithm>

#include "text/source_marks.h"

namespace nmt {
namespace {

constexpr int64_t kMoreCandidates = 4;  // Some of a row's may be ruled out.
constexpr float kCostOfReplacing = 1;   // In log probability, so that a hypothesis that needs no help wins.

class NumberedIds {
 public:
  explicit NumberedIds(const Vocabulary& vocabulary) {
    for (const NumberedToken& token : NumberedToken::all()) tokens_[ids_[token] = vocabulary.id(token.text())] = token;
  }

  TokenId id(NumberedToken token) const { return ids_.at(token); }
  std::optional<NumberedToken> token(TokenId id) const {
    const auto found = tokens_.find(id);
    return found != tokens_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::map<NumberedToken, TokenId> ids_;
  std::map<TokenId, NumberedToken> tokens_;
};

// What is ruled out becomes padding, which no search takes.
void correct_row(const PendingTokens& pending, const NumberedIds& numbered, std::span<TokenId> ids,
                 std::span<float> log_probabilities) {
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto token = numbered.token(ids[i]);
    if (token ? pending.allows(*token) : ids[i] != kEosId || !pending.next()) continue;
    const auto right = pending.next(token ? std::optional(token->role) : std::nullopt);
    const auto offered = right ? std::ranges::find(ids, numbered.id(*right)) : ids.end();
    const float replaced = log_probabilities[i] - kCostOfReplacing;
    if (offered != ids.end()) {
      float& own = log_probabilities[offered - ids.begin()];
      own = std::max(own, replaced);
    }
    ids[i] = right && offered == ids.end() ? numbered.id(*right) : kPadId;
    log_probabilities[i] = replaced;
  }
  if (std::ranges::any_of(ids, [](TokenId id) { return id != kPadId && id != kBosId; })) return;
  const auto last_resort = pending.next();
  ids.front() = last_resort ? numbered.id(*last_resort) : kEosId;
}

TokenIds ids_of_marks(const Vocabulary& vocabulary) {
  TokenIds ids;
  for (const char* mark : {kHintMarks[0], kHintMarks[1], kHintMarks[2], kMatchMark}) {
    if (vocabulary.has(mark)) ids.push_back(vocabulary.id(mark));
  }
  return ids;
}

}  // namespace

ExtendFunction without_source_marks(ExtendFunction extend, const TextPipeline& pipeline,
                                    const PackedSentences& sources) {
  const TokenIds given = ids_of_marks(pipeline.source.vocabulary());
  std::vector<bool> rows;  // Whether the source has any.
  rows.reserve(sources.count());
  for (int64_t i = 0; i < sources.count(); ++i) {
    const TokenSpan ids = TokenSpan(sources.ids).first(sources.offsets[i + 1]).subspan(sources.offsets[i]);
    rows.push_back(std::ranges::find_first_of(ids, given) != ids.end());
  }
  if (std::ranges::count(rows, true) == 0) return extend;
  return [extend = std::move(extend), marks = ids_of_marks(pipeline.target.vocabulary()), rows = std::move(rows)](
             std::span<const int32_t> parents, TokenSpan tokens, TokenRequest request) mutable {
    std::vector<bool> next(parents.size());
    for (size_t i = 0; i < parents.size(); ++i) next[i] = rows[parents[i]];
    rows = std::move(next);
    request.count += std::ssize(marks);
    TopTokens top = extend(parents, tokens, request);
    for (size_t row = 0; row < rows.size(); ++row) {
      const auto ids = std::span(top.ids).subspan(row * top.per_row, top.per_row);
      std::ranges::replace_if(ids, [&](TokenId id) { return rows[row] && std::ranges::count(marks, id) > 0; }, kPadId);
      if (std::ranges::all_of(ids, [](TokenId id) { return id == kPadId || id == kBosId; })) ids.front() = kEosId;
    }
    return top;
  };
}

ExtendFunction keeping_placeholders(ExtendFunction extend, const TextPipeline& pipeline,
                                    const PackedSentences& sources) {
  const NumberedIds of_source(pipeline.source.vocabulary());
  std::vector<PendingTokens> rows(sources.count());
  for (int64_t sentence = 0; sentence < sources.count(); ++sentence) {
    for (int32_t at = sources.offsets[sentence]; at < sources.offsets[sentence + 1]; ++at) {
      if (const auto token = of_source.token(sources.ids[at])) rows[sentence].add(*token);
    }
  }
  return [extend = std::move(extend), numbered = NumberedIds(pipeline.target.vocabulary()), rows = std::move(rows)](
             std::span<const int32_t> parents, TokenSpan tokens, TokenRequest request) mutable {
    std::vector<PendingTokens> next;
    for (size_t i = 0; i < parents.size(); ++i) {
      PendingTokens& own = next.emplace_back(rows[parents[i]]);
      if (const auto token = numbered.token(tokens[i])) own.write(*token);
    }
    rows = std::move(next);
    request.count += kMoreCandidates;
    TopTokens top = extend(parents, tokens, request);
    for (size_t row = 0; row < rows.size(); ++row) {
      correct_row(rows[row], numbered, std::span(top.ids).subspan(row * top.per_row, top.per_row),
                  std::span(top.log_probabilities).subspan(row * top.per_row, top.per_row));
    }
    return top;
  };
}

}  // namespace nmt
