#include "optim/moving_average.h"

#include <ATen/ops/zeros.h>

namespace nmt {
namespace {

void swap_in_place(const Tensor& first, const Tensor& second) {
  const Tensor ours = first.view(at::kInt);
  const Tensor theirs = second.view(at::kInt);
  ours.bitwise_xor_(theirs.bitwise_xor_(ours.bitwise_xor_(theirs)));
}

void swap_through_host(const Tensor& on_host, const Tensor& other) {
  const int64_t chunk = numbers_in_a_chunk(1);
  for (int64_t first = 0; first < on_host.numel(); first += chunk) {
    const Tensor ours = on_host.slice(0, first, first + chunk);
    const Tensor theirs = other.slice(0, first, first + chunk);
    const Tensor kept = ours.clone();
    ours.copy_(theirs);
    theirs.copy_(kept);
  }
}

}  // namespace

MovingAverage::MovingAverage(const Parameters& parameters, double decay, bool on_host)
    : parameters_(parameters),
      decay_(decay),
      is_on_host_(on_host),
      average_(on_host ? at::zeros({parameters.size()}) : parameters.weights().clone()) {}

void MovingAverage::move(bool to_host) {
  average_ = average_.to(to_host ? c10::Device(c10::kCPU) : parameters_.weights().device());
  is_on_host_ = to_host;
}

void MovingAverage::restart() const {
  if (!is_on_host_) average_.copy_(parameters_.weights());
  for (const Parameter& parameter : parameters_.all()) {
    if (is_on_host_ && parameter.storage.is_plain()) parameter.part_of_plain(average_).copy_(parameter.flat);
  }
}

void MovingAverage::swap() const {
  if (!is_on_host_) swap_in_place(average_, parameters_.weights());
  for (const Parameter& parameter : parameters_.all()) {
    if (is_on_host_ && parameter.storage.is_plain())
      swap_through_host(parameter.part_of_plain(average_), parameter.flat);
  }
  parameters_.refresh_compute_copy();
}

}  // namespace nmt
