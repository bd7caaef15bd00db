#include "decode/repetition.h"

#include <algorithm>

namespace nmt {
namespace {

// The tokens that would end an n-gram which `tokens` has already.
TokenIds ends_of_repeats(const TokenIds& tokens, int64_t n) {
  TokenIds ends;
  for (int64_t first = 0; n > 0 && first + n <= std::ssize(tokens); ++first) {
    if (std::equal(tokens.end() - (n - 1), tokens.end(), tokens.begin() + first)) ends.push_back(tokens[first + n - 1]);
  }
  return ends;
}

}  // namespace

ExtendFunction avoiding_repetition(ExtendFunction extend, const TranslateOptions& options, const TokenIds& start) {
  return [extend = std::move(extend), &options, start, rows = std::vector<TokenIds>()](
             std::span<const int32_t> parents, TokenSpan tokens, TokenRequest request) mutable {
    std::vector<TokenIds> longer(parents.size(), start);
    std::vector<TokenIds> repeats;
    for (size_t i = 0; i < parents.size(); ++i) {
      if (!rows.empty()) (longer[i] = rows[parents[i]]).push_back(tokens[i]);
      repeats.push_back(ends_of_repeats(longer[i], options.no_repeat_ngram_size));
    }
    rows = std::move(longer);
    const TokenIds seen = options.repetition_penalty != 1 ? as_token_matrix(rows) : TokenIds();
    const TokenIds banned = as_token_matrix(repeats);
    request.penalties = {seen, options.repetition_penalty, banned, /*is_for_beam=*/options.beam_width > 1};
    return extend(parents, tokens, request);
  };
}

}  // namespace nmt
