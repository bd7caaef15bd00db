#include "nn/context.h"

namespace nmt {

UploadedSentences::UploadedSentences(const PackedSentences& sentences, c10::Device device)
    : host(sentences), longest(sentences.longest()) {
  std::vector<int32_t> all = sentences.ids;  // One copy carries all three.
  for (int64_t sentence = 0; sentence < sentences.count(); ++sentence) {
    for (int32_t position = 0; position < sentences.length(sentence); ++position) all.push_back(position);
  }
  all.insert(all.end(), sentences.offsets.begin(), sentences.offsets.end());
  const Tensor uploaded = upload(all, device);
  const int64_t tokens = std::ssize(sentences.ids);
  ids = uploaded.slice(0, 0, tokens);
  positions = uploaded.slice(0, tokens, 2 * tokens);
  offsets = uploaded.slice(0, 2 * tokens);
}

}  // namespace nmt
