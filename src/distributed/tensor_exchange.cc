#include "distributed/tensor_exchange.h"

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

TensorExchange::TensorExchange(const ProcessGroup& workers, c10::Device device,
                               std::unique_ptr<Communicator> communicator, bool in_16_bits)
    : workers_(workers), device_(device), communicator_(std::move(communicator)) {
  if (in_16_bits) staging_ = at::empty({values_to_stage(device)}, at::TensorOptions(at::kBFloat16).device(device));
}

std::unique_ptr<TensorExchange> TensorExchange::open(const ProcessGroup& workers, c10::Device device, bool in_16_bits) {
  workers.set_activity(exchange_activity(device));
  auto communicator = device.is_cpu() ? make_mpi_communicator(workers) : make_nccl_communicator(workers);
  auto exchange = std::make_unique<TensorExchange>(workers, device, std::move(communicator), in_16_bits);
  exchange->prove();
  return exchange;
}

void TensorExchange::prove() {
  const ProfilerRange range("self_test");
  const Tensor values = at::empty({values_to_prove(device_)}, at::TensorOptions(at::kFloat).device(device_));
  const auto wrong_after = [&](const auto& exchange, const auto& expected) {
    write_from_host(values, [&](int64_t first, std::span<float> host) {
      for (int64_t i = 0; i < std::ssize(host); ++i) host[i] = known_term(first + i, workers_.rank(), workers_.size());
    });
    workers_.barrier();
    exchange();
    int64_t wrong = 0;
    read_on_host(values, [&](int64_t first, std::span<const float> host) {
      for (int64_t i = 0; i < std::ssize(host); ++i) wrong += host[i] == expected(first + i) ? 0 : 1;
    });
    return wrong;
  };
  int64_t wrong =
      wrong_after([&] { all_reduce_gradients(values); }, [&](int64_t i) { return known_sum(i, workers_.size()); });
  wrong += wrong_after([&] { broadcast(values); }, [&](int64_t i) { return known_term(i, 0, workers_.size()); });
  if (wrong > 0) {
    throw RunError("a trial exchange between the workers gave {} wrong values of {}, so nothing was trained. {}", wrong,
                   2 * values.numel(), device_.is_cpu() ? kMpiRemedy : kNcclRemedy);
  }
}

void TensorExchange::all_reduce_gradients(const Tensor& gradients) {
  if (!staging_.defined()) return communicator_->all_reduce(gradients);
  for (const Tensor& chunk : gradients.split(staging_.numel())) {
    const Tensor staged = staging_.narrow(0, 0, chunk.numel()).copy_(chunk);
    communicator_->all_reduce(staged);
    chunk.copy_(staged);
  }
}

const char* exchange_activity(c10::Device device) {
  static const std::string kOnCpu = fmt::format("in an exchange with the others. {}", kMpiRemedy);
  static const std::string kOnGpu = fmt::format("in an exchange with the other GPUs. {}", kNcclRemedy);
  return (device.is_cpu() ? kOnCpu : kOnGpu).c_str();
}

}  // namespace nmt
