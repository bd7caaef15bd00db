#include <bit>

#include "backend/reference/reference_backend.h"

// LibTorch has nothing for these formats that would allocate no memory, so the step is taken on the host.
namespace nmt {
namespace {

uint32_t hash_word(uint32_t value) {
  value = (value ^ (value >> 16U)) * kernels::kHashFirstFactor;
  value = (value ^ (value >> 15U)) * kernels::kHashSecondFactor;
  return value ^ (value >> 16U);
}

std::vector<uint32_t> rounding_noise(uint64_t key, int64_t first, size_t count, uint32_t turns) {
  std::vector<uint32_t> noise;
  for (int64_t place = first; noise.size() < count; ++place) {
    const uint32_t of_block =
        hash_word(hash_word(static_cast<uint32_t>(key + place / kMomentBlock)) ^ static_cast<uint32_t>(key >> 32U));
    noise.push_back(std::rotl(hash_word(of_block + place % kMomentBlock), static_cast<int>(turns)));
  }
  return noise;
}

void step_chunk(StepPart part, const CompactBuffers& buffers, const kernels::AdamStep& step, int64_t start,
                std::span<const float> gradients) {
  const auto load = [&](const StoredTensor& tensor, bool is_used) {
    std::vector<float> values(gradients.size());
    if (is_used) download_chunk(tensor, start, values);
    return values;
  };
  const auto store = [&](const StoredTensor& tensor, const std::vector<float>& values, uint32_t turns) {
    upload_chunk(tensor, start, values, rounding_noise(buffers.rounding_key, start, values.size(), turns).data());
  };
  std::vector<float> weights = load(buffers.weights, true);
  std::vector<float> first = load(buffers.first_moments, part != StepPart::kApply);
  std::vector<float> second = load(buffers.second_moments, part == StepPart::kAdam);
  std::vector<float> directions(gradients.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    const float gradient = gradients[i] * step.gradient_scale;
    const bool may_rest = step.lets_rest && gradient == 0;
    if (may_rest && first[i] == 0) continue;
    first[i] = step.beta_1 * first[i] + (part == StepPart::kAdam ? 1 - step.beta_1 : 1) * gradient;
    second[i] = step.beta_2 * second[i] + (1 - step.beta_2) * gradient * gradient;
    const float update = part == StepPart::kApply
                             ? gradients[i]
                             : first[i] / (std::sqrt(second[i]) * step.second_correction + step.epsilon);
    weights[i] = weights[i] * step.weight_factor - step.step_size * update;
    if (may_rest && std::abs(update) < kernels::kLeastUpdate) first[i] = 0;
    if (part == StepPart::kMomentum) directions[i] = step.beta_1 * first[i] + gradient;
  }
  upload_chunk(buffers.gradients, start, directions);
  if (part != StepPart::kMomentum) store(buffers.weights, weights, kernels::kNoiseTurns.weights);
  if (part != StepPart::kApply) store(buffers.first_moments, first, kernels::kNoiseTurns.first);
  if (part == StepPart::kAdam) store(buffers.second_moments, second, kernels::kNoiseTurns.second);
}

}  // namespace

void ReferenceBackend::compact_step(StepPart part, std::span<const CompactBuffers> buffers, const AdamParams& params,
                                    const ClipOrSkip& clip) {
  const double sum = read_later(clip.sum_of_squares.view(1))().front();
  kernels::AdamStep step = params.settings();
  step.gradient_scale = static_cast<float>(clip.gradient_scale(sum));
  for (const CompactBuffers& each : buffers) {
    if (clip.skips(sum)) {
      each.gradients.zero_();
    } else {
      read_on_host(each.gradients, std::bind_front(step_chunk, part, std::cref(each), std::cref(step)));
    }
  }
}

}  // namespace nmt
