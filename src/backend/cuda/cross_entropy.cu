#include "backend/cuda/threads.cuh"

namespace nmt::kernels::gpu {
namespace {

constexpr int64_t kBlockColumns = int64_t{kThreads} * kQuad;
constexpr float kLowest = -3e38F;

__device__ Quad biased_logits(const CrossEntropy& job, const Columns& columns) {
  Quad logits = columns.load(job.logits, block_number());
  const Quad bias = columns.load(job.bias);
  for (int i = 0; i < kQuad; ++i) logits.at[i] = columns.has(i) ? logits.at[i] + bias.at[i] : kLowest;
  return logits;
}

// Returns the log of the sum of the row's exponentials, and adds its loss. One pass: the sum follows the maximum.
__device__ float add_row_loss(const CrossEntropy& job, int32_t label, float label_extra, float other_share) {
  float maximum = kLowest;
  float total = 0;
  float target_mean = 0;
  for (Columns columns{thread_number() * kQuad, job.classes}; columns.has(0); columns.first += kBlockColumns) {
    const Quad logits = biased_logits(job, columns);
    const float before = maximum;
    for (const float logit : logits.at) maximum = fmaxf(maximum, logit);
    total *= expf(before - maximum);
    for (int i = 0; i < kQuad; ++i) {
      total += expf(logits.at[i] - maximum);
      if (columns.has(i)) target_mean += logits.at[i] * (other_share + (columns.first + i == label ? label_extra : 0));
    }
  }
  const float row_maximum = across_block(maximum, Larger{});
  const float log_total = row_maximum + logf(across_block(total * expf(maximum - row_maximum)));
  const float loss = log_total - across_block(target_mean);
  if (thread_number() == 0) atomicAdd(job.loss, static_cast<double>(loss));
  return log_total;
}

// One block for each row.
__global__ void cross_entropy_row(CrossEntropy job) {
  const int32_t label = job.labels[block_number()];
  const float other_share = job.smoothing / static_cast<float>(job.classes - 1);
  const float label_extra = 1 - job.smoothing - other_share;
  const float log_total = label >= 0 ? add_row_loss(job, label, label_extra, other_share) : 0;
  if (job.gradient_scale == 0) return;
  for (Columns padded{thread_number() * kQuad, job.logits.stride}; padded.has(0); padded.first += kBlockColumns) {
    const Columns columns{padded.first, job.classes};
    Quad values = biased_logits(job, columns);
    for (int i = 0; i < kQuad; ++i) {
      const float target = other_share + (columns.first + i == label ? label_extra : 0);
      values.at[i] = label >= 0 && columns.has(i) ? (expf(values.at[i] - log_total) - target) * job.gradient_scale : 0;
    }
    padded.store(job.logits, block_number(), values);
  }
}

}  // namespace

void cross_entropy(const CrossEntropy& job, Stream stream) {
  launch(cross_entropy_row, job.rows, kThreads, stream, job);
  if (job.gradient_scale == 0 || job.bias_gradient == nullptr) return;
  activate_backward({job.logits, {}, nullptr, {}, job.bias_gradient, job.rows, job.classes, Activation::kIdentity, {}},
                    stream);
}

}  // namespace nmt::kernels::gpu
