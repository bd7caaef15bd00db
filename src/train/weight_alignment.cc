#include "train/weight_alignment.h"

#include "base/log.h"
#include "base/random.h"

namespace nmt {
namespace {

uint64_t checksum_of_weights(const Parameters& parameters) {
  uint64_t checksum = 0;
  for (const Parameter& parameter : parameters.all()) {
    read_on_host(parameter.value, [&](std::span<const float> values) {
      checksum = hash_bytes({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, checksum);
    });
  }
  return checksum;
}

void take_state_of_first(TensorExchange& exchange, const Learner& learner) {
  exchange.team().set_activity(exchange_activity(learner.device().id()));
  exchange.copy_from_first(learner.model().parameters().weights());
  learner.model().parameters().refresh_factors();
  if (const MovingAverage* average = learner.average()) exchange.copy_from_first(average->values());
  for (const auto& [group, state] : learner.optimizer().state()) {
    for (const Optimizer::Moments& moments : state.moments) {
      exchange.copy_from_first(moments.first);
      if (moments.second.defined()) exchange.copy_from_first(moments.second);
    }
  }
  learner.device().synchronize();
}

}  // namespace

Event align_weights(TensorExchange& exchange, const Learner& learner, int64_t step) {
  const std::vector<Json> checksums = exchange.team().gather(checksum_of_weights(learner.model().parameters()));
  const int64_t differing = std::ssize(checksums) - std::ranges::count(checksums, checksums.front());
  if (differing > 0) {
    take_state_of_first(exchange, learner);
    log::info("Step {}: {} worker(s) had rounded differently, and took the first worker's state.", step, differing);
  }
  return {"weights_check", {{"step", step}, {"workers", std::ssize(checksums)}, {"differing", differing}}};
}

}  // namespace nmt
