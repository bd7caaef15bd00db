#include "optim/host_gradients.h"

#include <ATen/ops/zeros.h>

#include <ranges>

#include "runtime/profiler_range.h"

namespace nmt {

HostGradients::HostGradients(const Parameters& parameters, const OffloadLayout& layout, const Tensor& room,
                             Staging& staging)
    : staging_(staging),
      floats_in_a_buffer_(layout.buffer_bytes() / int64_t{sizeof(float)}),
      ring_(room.view(at::kFloat)) {
  for (const Parameter& parameter : parameters.all()) {
    if (!layout.has_gradient_on_host(parameter)) continue;
    int64_t& size = sublayers_[parameter.group].size;
    offsets_[&parameter] = std::exchange(size, size + parameter.stored_size);
  }
  int64_t in_ring = 0;
  int64_t in_sums = 0;
  for (const ParameterGroup& group : std::views::reverse(parameters.groups())) {  // As backward meets them.
    const auto found = sublayers_.find(&group);
    if (found == sublayers_.end()) continue;
    Sublayer& sublayer = found->second;
    if (in_ring + sublayer.size > ring_.numel()) in_ring = 0;
    sublayer.in_ring = std::exchange(in_ring, in_ring + sublayer.size);
    sublayer.in_sums = std::exchange(in_sums, in_sums + sublayer.size);
  }
  sums_ = at::zeros({in_sums});
}

Tensor HostGradients::place_in_ring(const Parameter& parameter) const {
  if (!offsets_.contains(&parameter)) return {};
  return ring_.narrow(0, sublayers_.at(parameter.group).in_ring + offsets_.at(&parameter), parameter.stored_size);
}

Tensor HostGradients::sums_of(const Parameter& parameter) const {
  if (!offsets_.contains(&parameter)) return {};
  return sums_.narrow(0, sublayers_.at(parameter.group).in_sums + offsets_.at(&parameter), parameter.stored_size);
}

void HostGradients::enter(const ParameterGroup& group) {
  leave();
  const auto found = sublayers_.find(&group);
  if (found == sublayers_.end()) return;
  Sublayer& own = found->second;
  Staging::Ticket last_user = 0;
  for (const Sublayer& other : std::views::values(sublayers_)) {
    if (other.in_ring < own.in_ring + own.size && own.in_ring < other.in_ring + other.size)
      last_user = std::max(last_user, other.ticket);
  }
  {
    const ProfilerRange range("free_buffer", own.size);
    staging_.finish(last_user);
  }
  ring_.narrow(0, own.in_ring, own.size).zero_();
  current_ = &own;
}

void HostGradients::leave() {
  if (current_ == nullptr) return;
  Sublayer& own = *std::exchange(current_, nullptr);
  const ProfilerRange range("send_gradients", own.size);
  const auto add = [adds = std::exchange(own.has_sums, true)](std::span<const Tensor> sums_and_terms) {
    adds ? sums_and_terms[0].add_(sums_and_terms[1]) : sums_and_terms[0].copy_(sums_and_terms[1]);
  };
  std::vector<StagedTask> tasks;
  for (int64_t first = 0; first < own.size; first += floats_in_a_buffer_) {
    const int64_t count = std::min(floats_in_a_buffer_, own.size - first);
    tasks.push_back({{{sums_.narrow(0, own.in_sums + first, count)},
                      {ring_.narrow(0, own.in_ring + first, count), StagedTask::Access::kRead}},
                     add});
  }
  own.ticket = staging_.queue_on_host(std::move(tasks));
}

void HostGradients::finish() {
  leave();
  staging_.finish_all();
  for (Sublayer& sublayer : std::views::values(sublayers_)) {
    if (!std::exchange(sublayer.has_sums, true)) sums_.narrow(0, sublayer.in_sums, sublayer.size).zero_();
  }
}

void HostGradients::discard() {
  current_ = nullptr;
  staging_.drop_all();
  for (Sublayer& sublayer : std::views::values(sublayers_)) sublayer.has_sums = false;
}

}  // namespace nmt
