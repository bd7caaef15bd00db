#include <stdexcept>

#include "runtime/cuda.h"
#include "runtime/profiler_range.h"

nmt::ProfilerRange::ProfilerRange(const char* /*name*/, int64_t /*size*/) {}
nmt::ProfilerRange::~ProfilerRange() = default;

namespace nmt::cuda {
namespace {

[[noreturn]] void refuse() { throw std::logic_error("this build has no CUDA"); }

}  // namespace

std::string built_version() { return ""; }
std::string driver_version() { return ""; }
int device_count() { return 0; }
Gpu open_gpu(int /*index*/) { refuse(); }
std::optional<std::string> sticky_error() { return std::nullopt; }
int capability_of(int /*index*/) { refuse(); }
std::string name_of(int /*index*/) { refuse(); }
at::Tensor upload(std::span<const int32_t> /*values*/) { refuse(); }
std::function<std::vector<double>()> read_later(const at::Tensor& /*values*/) { refuse(); }
std::unique_ptr<CopyStream> make_copy_stream() { refuse(); }

}  // namespace nmt::cuda
