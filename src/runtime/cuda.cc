#include "runtime/cuda.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>

#include <algorithm>
#include <map>

#include "base/units.h"

namespace nmt::cuda {
namespace {

// For kernels that load later, and for a desktop on the same card.
constexpr int64_t kReserve = 512 * kMiB;

// LibTorch's caching allocator. Its limit and its peak count reserved bytes, cached blocks included.
class CachingPool final : public MemoryPool {
 public:
  explicit CachingPool(c10::DeviceIndex index) : index_(index) {}

  MemoryStats stats() const override {
    const auto stats = at::accelerator::getDeviceStats(index_);
    return {stats.allocated_bytes[kAllPools].current, stats.reserved_bytes[kAllPools].peak, stats.num_alloc_retries};
  }

  void reset_peak() override { at::accelerator::resetPeakStats(index_); }
  void release_cache() override { at::accelerator::emptyCache(); }

  int64_t default_limit() const override {
    const auto free = static_cast<int64_t>(at::accelerator::getMemoryInfo(index_).first);
    const int64_t ours = at::accelerator::getDeviceStats(index_).reserved_bytes[kAllPools].current;
    return std::max<int64_t>(0, free + ours - kReserve);
  }

  int64_t limit() const override { return limit_; }

  void set_limit(int64_t bytes) override {
    const auto total = static_cast<int64_t>(at::accelerator::getMemoryInfo(index_).second);
    limit_ = std::min(bytes, total);
    c10::cuda::CUDACachingAllocator::setMemoryFraction(static_cast<double>(limit_) / static_cast<double>(total),
                                                       index_);
  }

 private:
  static constexpr auto kAllPools = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);

  c10::DeviceIndex index_;
  int64_t limit_ = 0;
};

}  // namespace

bool is_built() { return true; }

int device_count() { return c10::cuda::device_count(); }

Card open_card(int index) {
  const auto device = static_cast<c10::DeviceIndex>(index);
  at::globalContext().lazyInitDevice(at::kCUDA);
  at::accelerator::setDeviceIndex(device);
  const at::Tensor square = at::zeros({8, 8}, at::Device(at::kCUDA, device));
  at::mm(square, square);  // Creates cuBLAS's handle before free memory is measured.
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
  static std::map<int, CachingPool> pools;
  return {properties.name, &pools.try_emplace(index, device).first->second};
}

}  // namespace nmt::cuda
