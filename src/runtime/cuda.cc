#include "runtime/cuda.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/Exceptions.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros.h>
#include <c10/core/AllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "runtime/gpu_policy.h"
#include "runtime/profiler_range.h"

nmt::ProfilerRange::ProfilerRange(const char* name, int64_t size) {
  const nvtxEventAttributes_t range{.version = NVTX_VERSION,
                                    .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                    .payloadType = NVTX_PAYLOAD_TYPE_INT64,
                                    .payload = {.llValue = size},
                                    .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                    .message = {.ascii = name}};
  nvtxRangePushEx(&range);
}

nmt::ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

namespace nmt::cuda {
namespace {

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
    return gpu_limit(free + ours, is_wsl());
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
  int64_t limit_ = INT64_MAX;
};

std::string version_text(int version) {
  return version == 0 ? "" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

// The program doesn't link the driver, so that it starts without one.
template <typename Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
  C10_CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr));
  TORCH_CHECK(function != nullptr, "CUDA's driver lacks ", name);
  return reinterpret_cast<Function*>(function);
}

bool has_virtual_memory(int index) {
  CUdevice device = 0;
  int is_supported = 0;
  driver_function<decltype(cuDeviceGet)>("cuDeviceGet")(&device, index);
  driver_function<decltype(cuDeviceGetAttribute)>("cuDeviceGetAttribute")(
      &is_supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device);
  return is_supported != 0;
}

// Undefined where pinned memory has run out, as it soon does under WSL2.
at::Tensor try_pinned(int64_t count, at::ScalarType type) {
  static bool has_failed = false;
  at::Tensor pinned;
  if (!has_failed &&
      !fits_in_memory([&] { pinned = at::empty({count}, at::TensorOptions(type).pinned_memory(true)); })) {
    has_failed = true;
    log::info("Note: no pinned memory is left, so copies go through ordinary memory, which is a little slower.");
  }
  return pinned;
}

// The buffers outlive the stream's copies, so LibTorch's allocators need not hear of those.
class SideStream final : public CopyStream {
 public:
  SideStream() = default;
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;
  ~SideStream() override { cudaStreamSynchronize(stream_); }

  at::Tensor new_host_buffer(int64_t bytes) override {
    const at::Tensor pinned = try_pinned(bytes, at::kByte);
    return pinned.defined() ? pinned : at::empty({bytes}, at::kByte);
  }

  void copy(const at::Tensor& to, const at::Tensor& from) override {
    C10_CUDA_CHECK(cudaMemcpyAsync(to.data_ptr(), from.const_data_ptr(), to.nbytes(),
                                   to.is_cpu() ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice, stream_));
  }

  Event after_computing() override { return recorded_on(c10::cuda::getCurrentCUDAStream()); }
  Event after_copies() override { return recorded_on(stream_); }

  void copies_wait_for(const Event& event) override { of(event).block(stream_); }
  void computing_waits_for(const Event& event) override { of(event).block(c10::cuda::getCurrentCUDAStream()); }
  void host_waits_for(const Event& event) override { of(event).synchronize(); }

 private:
  static at::cuda::CUDAEvent& of(const Event& event) { return *static_cast<at::cuda::CUDAEvent*>(event.get()); }

  static Event recorded_on(const c10::cuda::CUDAStream& stream) {
    const auto event = std::make_shared<at::cuda::CUDAEvent>();
    event->record(stream);
    return event;
  }

  c10::cuda::CUDAStream stream_ = c10::cuda::getStreamFromPool();
};

}  // namespace

std::string built_version() { return version_text(CUDART_VERSION); }

std::string driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version_text(version) : "";
}

int device_count() { return c10::cuda::device_count(); }

Gpu open_gpu(int index) {
  const auto device = static_cast<c10::DeviceIndex>(index);
  const auto settings = allocator_settings(is_wsl(), has_virtual_memory(index));
  if (settings) c10::CachingAllocator::setAllocatorSettings(*settings);
  at::globalContext().lazyInitDevice(at::kCUDA);
  at::accelerator::setDeviceIndex(device);
  const at::Tensor square = at::zeros({8, 8}, at::Device(at::kCUDA, device));
  at::mm(square, square);  // These create cuBLAS's handle and workspaces before free memory is measured.
  at::cuda::getCUDABlasLtWorkspace();
  const cudaDeviceProp& properties = *at::cuda::getDeviceProperties(device);
  static std::map<int, CachingPool> pools;
  return {name_of(index), capability_of(index), static_cast<int64_t>(properties.totalGlobalMem),
          settings.value_or("as the environment sets it"), &pools.try_emplace(index, device).first->second};
}

std::optional<std::string> sticky_error() {
  cudaGetLastError();  // Clears any error that isn't sticky.
  const cudaError_t error = cudaDeviceSynchronize();
  return error == cudaSuccess ? std::nullopt : std::optional<std::string>(cudaGetErrorString(error));
}

at::Tensor upload(std::span<const int32_t> values) {
  const at::Tensor pinned = try_pinned(std::ssize(values), at::kInt);
  if (!pinned.defined()) {
    std::vector<int32_t> ordinary(values.begin(), values.end());
    return at::from_blob(ordinary.data(), {std::ssize(ordinary)}, at::kInt).to(at::kCUDA);
  }
  std::ranges::copy(values, pinned.data_ptr<int32_t>());
  const c10::cuda::CUDAStream compute = c10::cuda::getCurrentCUDAStream();
  static const c10::cuda::CUDAStream kSide = c10::cuda::getStreamFromPool();  // A process uses one GPU.
  const c10::cuda::CUDAStreamGuard on_side(kSide);
  at::Tensor copy = pinned.to(at::kCUDA, at::kInt, /*non_blocking=*/true);
  at::cuda::CUDAEvent copied;
  copied.record(kSide);
  copied.block(compute);
  copy.record_stream(compute.unwrap());  // Its block is the side stream's, and mustn't be reused too soon.
  return copy;
}

std::function<std::vector<double>()> read_later(const at::Tensor& values) {
  const at::Tensor pinned = try_pinned(values.numel(), at::kDouble);
  if (!pinned.defined()) {
    std::vector<double> now(values.numel());
    at::from_blob(now.data(), values.sizes(), at::kDouble).copy_(values);
    return [now] { return now; };
  }
  pinned.copy_(values, /*non_blocking=*/true);
  const auto copied = std::make_shared<at::cuda::CUDAEvent>();
  copied->record(c10::cuda::getCurrentCUDAStream());
  return [pinned, copied] {
    copied->synchronize();
    return std::vector<double>(pinned.data_ptr<double>(), pinned.data_ptr<double>() + pinned.numel());
  };
}

std::unique_ptr<CopyStream> make_copy_stream() { return std::make_unique<SideStream>(); }

int capability_of(int index) {
  const cudaDeviceProp& properties = *at::cuda::getDeviceProperties(static_cast<c10::DeviceIndex>(index));
  return 10 * properties.major + properties.minor;
}

std::string name_of(int index) { return at::cuda::getDeviceProperties(static_cast<c10::DeviceIndex>(index))->name; }

void launch_on_current_stream(const std::function<void(void* stream)>& launch) {
  launch(c10::cuda::getCurrentCUDAStream().stream());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace nmt::cuda
