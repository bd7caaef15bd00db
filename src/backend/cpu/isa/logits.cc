#include "backend/cpu/isa/entry_points.h"
#include "backend/cpu/isa/storage.h"

namespace nmt::kernels::NMT_ISA {
namespace {

struct BiasedRow {
  float maximum;
  float sum;
  Floats lane_maxima;
};

BiasedRow add_bias(const Matrix logits, const float* bias, float* biased, int64_t classes) {
  Floats top = splat(kLowest);
  Floats sum{};
  for_each_vector(classes, [&](int64_t at, auto lanes) {
    const Floats value = lanes.load(logits, 0, at) + lanes.load(bias + at);
    lanes.store(biased + at, value);
    top = larger(top, lanes.or_else(value, kLowest));
    sum += value;
  });
  return {max_of(top), sum_of(sum), top};
}

void clear(const Matrix row, int64_t first_column) {
  for_each_vector(row.stride - first_column,
                  [&](int64_t at, auto lanes) { lanes.store(row, 0, first_column + at, Floats{}); });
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

// At least `count` of a row's logits are no lower than this.
float floor_of_best(Floats lane_maxima, int64_t count) {
  for (int64_t rank = 1; rank < smaller(count, kLanes + 1); ++rank)
    lane_maxima = lane_maxima < max_of(lane_maxima) ? lane_maxima : splat(kLowest);
  return max_of(lane_maxima);
}

}  // namespace

void cross_entropy(const CrossEntropy job) {
  // The label's target probability is 1 - smoothing; every other class gets an equal part of the rest.
  const float other_share = job.smoothing / static_cast<float>(job.classes - 1);
  const float label_extra = 1 - job.smoothing - other_share;
  double sum = 0;
  for (int64_t row = 0; row < job.rows; ++row) {
    const Matrix logits = part_of(job.logits, row, 0);
    const int32_t label = job.labels[row];
    if (job.gradient_scale != 0) clear(logits, label < 0 ? 0 : job.classes);
    if (label < 0) continue;
    const BiasedRow biased = add_bias(logits, job.bias, job.scratch, job.classes);
    const float label_logit = job.scratch[label];
    const float total = exponentiate(job.scratch, biased.maximum, job.classes);
    sum += biased.maximum + __builtin_logf(total) - label_extra * label_logit - other_share * biased.sum;
    if (job.gradient_scale == 0) continue;

    const float factor = job.gradient_scale / total;
    const float offset = job.gradient_scale * other_share;
    job.scratch[label] -= label_extra * total;
    for_each_vector(job.classes, [&](int64_t at, auto lanes) {
      const Floats gradient = lanes.load(job.scratch + at) * factor - offset;
      lanes.store(logits, 0, at, gradient);
      if (job.bias_gradient != nullptr)
        lanes.store(job.bias_gradient + at, lanes.load(job.bias_gradient + at) + gradient);
    });
  }
  *job.loss += sum;
}

// With d the first logits less the second, the two KL terms have the gradient p - q + p (d - E_p d) for the first.
void paired_cross_entropy(const PairedCrossEntropy pair) {
  const CrossEntropy job = pair.first;
  const float other_share = job.smoothing / static_cast<float>(job.classes - 1);
  const float label_extra = 1 - job.smoothing - other_share;
  const float half = job.gradient_scale / 2;
  const float pull = job.gradient_scale * pair.consistency / 4;
  float* const weights[2] = {job.scratch, job.scratch + job.classes};
  double sum = 0;
  for (int64_t row = 0; row < job.rows; ++row) {
    const Matrix logits[2] = {part_of(job.logits, row, 0), part_of(pair.second_logits, row, 0)};
    const int32_t label = job.labels[row];
    for (const Matrix& each : logits) clear(each, label < 0 ? 0 : job.classes);
    if (label < 0) continue;
    float shares[2];
    for (int pass = 0; pass < 2; ++pass) {
      const BiasedRow biased = add_bias(logits[pass], job.bias, weights[pass], job.classes);
      sum += biased.maximum - label_extra * weights[pass][label] - other_share * biased.sum;
      shares[pass] = 1 / exponentiate(weights[pass], biased.maximum, job.classes);
      sum -= __builtin_logf(shares[pass]);
    }
    const auto difference = [&](int64_t at, auto lanes) {
      return lanes.load(logits[0], 0, at) - lanes.load(logits[1], 0, at);
    };
    Floats weighted[2] = {};
    for_each_vector(job.classes, [&](int64_t at, auto lanes) {
      const Floats gap = difference(at, lanes);
      for (int pass = 0; pass < 2; ++pass) weighted[pass] += lanes.load(weights[pass] + at) * gap;
    });
    const float means[2] = {sum_of(weighted[0]) * shares[0], sum_of(weighted[1]) * shares[1]};
    for_each_vector(job.classes, [&](int64_t at, auto lanes) {
      const Floats gap = difference(at, lanes);
      const Floats p = lanes.load(weights[0] + at) * shares[0];
      const Floats q = lanes.load(weights[1] + at) * shares[1];
      const Floats target = lane_numbers() + static_cast<uint32_t>(at) == static_cast<uint32_t>(label)
                                ? splat(other_share + label_extra)
                                : splat(other_share);
      const Floats first = half * (p - target) + pull * (p - q + p * (gap - means[0]));
      const Floats second = half * (q - target) + pull * (q - p - q * (gap - means[1]));
      lanes.store(logits[0], 0, at, first);
      lanes.store(logits[1], 0, at, second);
      if (job.bias_gradient != nullptr)
        lanes.store(job.bias_gradient + at, lanes.load(job.bias_gradient + at) + first + second);
    });
  }
  *job.loss += sum / 2;
}

void top_log_probabilities(const TopLogProbabilities& job) {
  const BiasedRow biased = add_bias({job.logits}, job.bias, job.logits, job.classes);
  const float floor = floor_of_best(biased.lane_maxima, job.count);
  float* best = job.log_probabilities;
  const int64_t last = job.count - 1;
  for (int64_t rank = 0; rank <= last; ++rank) {
    best[rank] = kLowest;
    job.ids[rank] = static_cast<int32_t>(rank);
  }
  constexpr int64_t kBlock = 4 * kLanes;  // Most blocks hold no candidate, which their maximum shows.
  for (int64_t begin = 0; begin < job.classes; begin += kBlock) {
    const int64_t end = smaller(job.classes, begin + kBlock);
    Floats top = splat(kLowest);
    for_each_vector(end - begin, [&](int64_t at, auto lanes) {
      top = larger(top, lanes.or_else(lanes.load(job.logits + begin + at), kLowest));
    });
    if (const float highest = max_of(top); highest < floor || highest <= best[last]) continue;
    for (int64_t id = begin; id < end; ++id) {
      if (job.logits[id] < floor || job.logits[id] <= best[last]) continue;
      int64_t rank = last;
      for (; rank > 0 && best[rank - 1] < job.logits[id]; --rank) {
        best[rank] = best[rank - 1];
        job.ids[rank] = job.ids[rank - 1];
      }
      best[rank] = job.logits[id];
      job.ids[rank] = static_cast<int32_t>(id);
    }
  }
  const float log_total = biased.maximum + __builtin_logf(exponentiate(job.logits, biased.maximum, job.classes));
  for (int64_t rank = 0; rank <= last; ++rank) best[rank] -= log_total;
}

}  // namespace nmt::kernels::NMT_ISA
