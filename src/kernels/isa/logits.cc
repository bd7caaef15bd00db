#include "kernels/isa/entry_points.h"
#include "kernels/isa/vector.h"

namespace nmt::kernels::NMT_ISA {
namespace {

struct BiasedRow {
  float maximum;
  float sum;
};

BiasedRow add_bias(float* logits, const float* bias, int64_t classes) {
  Floats top = splat(kLowest);
  Floats sum{};
  for_each_vector(classes, [&](int64_t at, auto lanes) {
    const Floats value = lanes.load(logits + at) + lanes.load(bias + at);
    lanes.store(logits + at, value);
    top = larger(top, lanes.or_else(value, kLowest));
    sum += value;
  });
  return {max_of(top), sum_of(sum)};
}

// Replaces each logit by exp(logit - maximum), and returns their sum.
float exponentiate(float* logits, float maximum, int64_t classes) {
  Floats total{};
  for_each_vector(classes, [&](int64_t at, auto lanes) {
    const Floats weight = lanes.or_else(exp_of_negative(lanes.load(logits + at) - maximum), 0);
    lanes.store(logits + at, weight);
    total += weight;
  });
  return sum_of(total);
}

}  // namespace

double cross_entropy(const CrossEntropy& job) {
  // The label's target probability is 1 - smoothing; every other class gets an equal part of the rest.
  const float other_share = job.smoothing / static_cast<float>(job.classes - 1);
  const float label_extra = 1 - job.smoothing - other_share;
  float* const bias_gradient = job.bias_gradient;
  double loss = 0;
  for (int64_t row = 0; row < job.rows; ++row) {
    float* logits = job.logits + row * job.classes;
    const int32_t label = job.labels[row];
    const BiasedRow biased = add_bias(logits, job.bias, job.classes);
    const float label_logit = logits[label];
    const float total = exponentiate(logits, biased.maximum, job.classes);
    loss += biased.maximum + __builtin_logf(total) - label_extra * label_logit - other_share * biased.sum;
    if (job.gradient_scale == 0) continue;

    const float factor = job.gradient_scale / total;
    const float offset = job.gradient_scale * other_share;
    logits[label] -= label_extra * total;
    for_each_vector(job.classes, [&](int64_t at, auto lanes) {
      const Floats gradient = lanes.load(logits + at) * factor - offset;
      lanes.store(logits + at, gradient);
      if (bias_gradient != nullptr) lanes.store(bias_gradient + at, lanes.load(bias_gradient + at) + gradient);
    });
  }
  return loss;
}

void top_log_probabilities(const TopLogProbabilities& job) {
  const float maximum = add_bias(job.logits, job.bias, job.classes).maximum;
  float* best = job.log_probabilities;
  const int64_t last = job.count - 1;
  for (int64_t rank = 0; rank <= last; ++rank) {
    best[rank] = kLowest;
    job.ids[rank] = static_cast<int32_t>(rank);
  }
  constexpr int64_t kBlock = 8 * kLanes;  // Most blocks hold no candidate, which their maximum shows.
  for (int64_t begin = 0; begin < job.classes; begin += kBlock) {
    const int64_t end = smaller(job.classes, begin + kBlock);
    Floats top = splat(kLowest);
    for_each_vector(end - begin, [&](int64_t at, auto lanes) {
      top = larger(top, lanes.or_else(lanes.load(job.logits + begin + at), kLowest));
    });
    if (max_of(top) <= best[last]) continue;
    for (int64_t id = begin; id < end; ++id) {
      if (job.logits[id] <= best[last]) continue;
      int64_t rank = last;
      for (; rank > 0 && best[rank - 1] < job.logits[id]; --rank) {
        best[rank] = best[rank - 1];
        job.ids[rank] = job.ids[rank - 1];
      }
      best[rank] = job.logits[id];
      job.ids[rank] = static_cast<int32_t>(id);
    }
  }
  const float log_total = maximum + __builtin_logf(exponentiate(job.logits, maximum, job.classes));
  for (int64_t rank = 0; rank <= last; ++rank) best[rank] -= log_total;
}

}  // namespace nmt::kernels::NMT_ISA
