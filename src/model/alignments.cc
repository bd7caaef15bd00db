#include "model/alignments.h"

#include "model/transformer.h"

namespace nmt {

// The fused attention keeps no weights, so they are computed again from its queries and keys.
std::vector<Alignment> align(const Ensemble& models, const Batch& batch) {
  std::vector<Tensor> sums(batch.size());
  for (const Transformer* model : models.members) {
    std::vector<QueryKeyValue> layers;
    model->forward(UploadedBatch(batch, *model), {.source_attention = &layers}, nullptr);
    const QueryKeyValue& layer = layers[std::max<size_t>(layers.size(), 2) - 2];
    const StackSpec& decoder = model->spec().decoder;
    const Tensor queries = layer.queries.cpu();
    const Tensor keys = layer.keys.cpu();
    const double scale = AttentionScoring{decoder.scale_attention_scores}.scale(keys.size(1) / decoder.num_heads);
    for (int64_t pair = 0; pair < batch.size(); ++pair) {
      const auto by_head = [&](const Tensor& all, const PackedSentences& side) {
        const Tensor rows = all.narrow(0, side.offsets[pair], side.length(pair)).to(at::kFloat);
        return rows.unflatten(1, {decoder.num_heads, -1}).transpose(0, 1);
      };
      const Tensor weights =
          by_head(queries, batch.target).bmm(by_head(keys, batch.source).mT()).mul_(scale).softmax(2).mean(0);
      sums[pair] = sums[pair].defined() ? sums[pair].add_(weights) : weights;
    }
  }
  std::vector<Alignment> alignments;
  for (const Tensor& sum : sums) {
    sum.div_(std::ssize(models.members));
    Alignment& rows = alignments.emplace_back();
    for (const Tensor& row : sum.unbind()) rows.push_back(download<float>(row));
  }
  return alignments;
}

}  // namespace nmt
