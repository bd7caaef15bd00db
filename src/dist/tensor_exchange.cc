#include "dist/tensor_exchange.h"

#include <ATen/ops/empty.h>

#include <algorithm>

#include "runtime/profiler_range.h"

namespace nmt {
namespace {

// Several messages' worth, and ending inside one.
int64_t values_to_prove(c10::Device device) { return (int64_t{1} << (device.is_cpu() ? 19U : 23U)) + 13; }

int64_t values_to_stage(c10::Device device) { return int64_t{1} << (device.is_cpu() ? 18U : 23U); }

// Each place has a term from two workers. They are small, so that even their bfloat16 sum is exact.
float known_term(int64_t place, int rank, int size) {
  const bool has_term = place % size == rank || (place + 1) % size == rank;
  return has_term ? static_cast<float>(1 + (place + 31 * int64_t{rank}) % 127) : 0;
}

float known_sum(int64_t place, int size) {
  const auto first = static_cast<int>(place % size);
  return known_term(place, first, size) + (size > 1 ? known_term(place, (first + 1) % size, size) : 0);
}

}  // namespace

TensorExchange::TensorExchange(const Team& team, c10::Device device, std::unique_ptr<Collectives> collectives,
                               bool in_16_bits)
    : team_(team), device_(device), collectives_(std::move(collectives)) {
  if (in_16_bits) staging_ = at::empty({values_to_stage(device)}, at::TensorOptions(at::kBFloat16).device(device));
}

std::unique_ptr<TensorExchange> TensorExchange::open(const Team& team, c10::Device device, bool in_16_bits) {
  team.set_activity(exchange_activity(device));
  auto collectives = device.is_cpu() ? make_mpi_collectives(team) : make_nccl_collectives(team);
  auto exchange = std::make_unique<TensorExchange>(team, device, std::move(collectives), in_16_bits);
  exchange->prove();
  return exchange;
}

void TensorExchange::prove() {
  const ProfilerRange range("self_test");
  const Tensor values = at::empty({values_to_prove(device_)}, at::TensorOptions(at::kFloat).device(device_));
  const auto wrong_after = [&](const auto& exchange, const auto& expected) {
    write_from_host(values, [&](std::span<float> host) {
      for (int64_t i = 0; i < std::ssize(host); ++i) host[i] = known_term(i, team_.rank(), team_.size());
    });
    team_.wait_for_all();
    exchange();
    int64_t wrong = 0;
    read_on_host(values, [&](std::span<const float> host) {
      for (int64_t i = 0; i < std::ssize(host); ++i) wrong += host[i] == expected(i) ? 0 : 1;
    });
    return wrong;
  };
  int64_t wrong = wrong_after([&] { sum_gradients(values); }, [&](int64_t i) { return known_sum(i, team_.size()); });
  wrong += wrong_after([&] { copy_from_first(values); }, [&](int64_t i) { return known_term(i, 0, team_.size()); });
  if (wrong > 0) {
    throw RunError("a trial exchange between the workers gave {} wrong values of {}, so nothing was trained. {}", wrong,
                   2 * values.numel(), device_.is_cpu() ? kMpiRemedy : kNcclRemedy);
  }
}

void TensorExchange::sum_gradients(const Tensor& gradients) {
  if (!staging_.defined()) return collectives_->sum(gradients);
  for (const Tensor& piece : gradients.split(staging_.numel())) {
    const Tensor staged = staging_.narrow(0, 0, piece.numel()).copy_(piece);
    collectives_->sum(staged);
    piece.copy_(staged);
  }
}

const char* exchange_activity(c10::Device device) {
  static const std::string kOnCpu = fmt::format("in an exchange with the others. {}", kMpiRemedy);
  static const std::string kOnCard = fmt::format("in an exchange with the other cards. {}", kNcclRemedy);
  return (device.is_cpu() ? kOnCpu : kOnCard).c_str();
}

}  // namespace nmt
