#include "model/batch_shortlists.h"

#include "model/top_tokens.h"

namespace nmt {
namespace {

// [sentences, the longest's length]. A shorter list repeats its last token.
Tensor upload_padded(const PackedSentences& lists, c10::Device device) {
  const int64_t longest = lists.longest();
  TokenIds ids;
  for (int64_t list = 0; list < lists.count(); ++list) {
    ids.insert(ids.end(), lists.ids.begin() + lists.offsets[list], lists.ids.begin() + lists.offsets[list + 1]);
    ids.resize((list + 1) * longest, ids.back());
  }
  return upload(ids, device).view({lists.count(), longest});
}

}  // namespace

void BatchShortlists::set_rows(std::span<const int32_t> sentences) {
  sentences_.assign(sentences.begin(), sentences.end());
  device_sentences_.reset();
}

bool BatchShortlists::try_top_tokens(const Transformer& model, const Tensor& states, const RankedTokens& top) const {
  const Linear& output = model.output_layer();
  if (lists_.count() == 0 || !output.weight().is_ready()) return false;
  return model.backend().try_top_listed_tokens(states, output.weight().operand(model.backend()), output.bias(),
                                               {lists_.ids, lists_.offsets, sentences_}, top);
}

void BatchShortlists::block_others(const Tensor& logits) {
  if (lists_.count() == 0) return;
  if (!handicaps_.defined()) {
    handicaps_ = logits.new_full({lists_.count(), logits.size(1)}, -kFarBehind)
                     .scatter_(1, upload_padded(lists_, logits.device()).to(at::kLong), 0);
  }
  if (!device_sentences_.defined()) device_sentences_ = upload(sentences_, logits.device());
  logits.add_(handicaps_.index_select(0, device_sentences_));
}

}  // namespace nmt
