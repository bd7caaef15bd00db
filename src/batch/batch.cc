#include "batch/batch.h"

namespace nmt {
namespace {

PackedSentences slice_sentences(const PackedSentences& whole, IndexRange sentences) {
  const int32_t start = whole.offsets[sentences.begin];
  PackedSentences part{.ids = {whole.ids.begin() + start, whole.ids.begin() + whole.offsets[sentences.end]},
                       .token_offset = whole.token_offset + start};
  for (int64_t i = sentences.begin; i < sentences.end; ++i) part.offsets.push_back(whole.offsets[i + 1] - start);
  return part;
}

}  // namespace

int64_t PackedSentences::longest() const {
  int64_t most = 0;
  for (int64_t sentence = 0; sentence < count(); ++sentence) most = std::max(most, length(sentence));
  return most;
}

void PackedSentences::add(TokenSpan sentence) {
  ids.insert(ids.end(), sentence.begin(), sentence.end());
  offsets.push_back(static_cast<int32_t>(ids.size()));
}

void Batch::add(int64_t pair_number, TokenSpan source_ids, TokenSpan target_ids) {
  pair_numbers.push_back(pair_number);
  source.add(source_ids.empty() ? TokenSpan(&kEosId, 1) : source_ids);  // Attention needs something to look at.
  target.ids.push_back(kBosId);
  target.add(target_ids);
  labels.insert(labels.end(), target_ids.begin(), target_ids.end());
  labels.push_back(kEosId);
}

std::vector<int64_t> Batch::costs(BatchUnit unit) const {
  std::vector<int64_t> result(size());
  for (int64_t pair = 0; pair < size(); ++pair) result[pair] = cost_in(unit, shape(pair));
  return result;
}

PairShape Batch::longest() const {
  PairShape result;
  for (int64_t pair = 0; pair < size(); ++pair) result = result.covering(shape(pair));
  return result;
}

Batch Batch::slice(IndexRange pairs) const {
  return {.pair_numbers = {pair_numbers.begin() + pairs.begin, pair_numbers.begin() + pairs.end},
          .source = slice_sentences(source, pairs),
          .target = slice_sentences(target, pairs),
          .labels = {labels.begin() + target.offsets[pairs.begin], labels.begin() + target.offsets[pairs.end]}};
}

}  // namespace nmt
