#include "run/new_token_translations.h"

#include "lexicon/lexicon.h"

namespace nmt {
namespace {

constexpr float kLeastShareOfAToken = 0.02F;

// As many as a lexicon learns from.
std::vector<WordPair> first_pairs(const TextPipeline& pipeline, const PairSource& corpus) {
  std::vector<WordPair> pairs;
  int64_t cells = 0;
  corpus([&](const TextPair& pair) {
    if (cells >= Lexicon::kMostCells) return;
    const EncodedPair encoded = pipeline.encode(pair, {}, Purpose::kInference);
    const TokenSpan source = encoded.source.text();
    const TokenSpan target = encoded.target.text();
    if (std::max(source.size(), target.size()) > Lexicon::kLongestSide) return;
    pairs.push_back({{{source.begin(), source.end()}, {target.begin(), target.end()}}});
    cells += std::ssize(source) * std::ssize(target);
  });
  return pairs;
}

}  // namespace

TranslationsByToken translations_of_new_tokens(const TextPipeline& before, const TextPipeline& after,
                                               const PairSource& corpus) {
  TranslationsByToken translations;
  for (const Lexicon::Link& link : Lexicon(first_pairs(after, corpus), /*threads=*/1).links(kLeastShareOfAToken)) {
    const std::array tokens = {after.source.vocabulary().tokens()[link.source],
                               after.target.vocabulary().tokens()[link.target]};
    for (const size_t side : {0, 1}) {
      const Vocabulary& known = (side == 0 ? before.source : before.target).vocabulary();
      if (link.probability[side] >= kLeastShareOfAToken && !known.has(tokens[side]) && known.has(tokens[1 - side]))
        translations[tokens[side]].push_back({tokens[1 - side], link.probability[side]});
    }
  }
  for (const std::string& token : after.protected_tokens) translations.erase(token);
  return translations;
}

}  // namespace nmt
