#include "runtime/gpu_policy.h"

#include <c10/util/Exception.h>

#include "autotune/search.h"
#include "base/units.h"
#include "runtime/memory_pool.h"
#include "support/scratch.h"

namespace nmt {
namespace {

// A 16 GiB GPU under WSL2, of which the desktop has 2: past its size it slows tenfold, and never fails.
class SpillingGpu final : public Probe {
 public:
  static constexpr int64_t kFree = 14 * kGiB;

  Trial try_size(int64_t size) override {
    const int64_t peak = 2 * kGiB + size * 400'000;
    return {size, true, peak, (peak > kFree ? 1e-4 : 1e-5) * static_cast<double>(size)};
  }
  Trial confirm(int64_t size) override { return try_size(size); }
  void report(const Trial& /*trial*/) override {}
};

TEST(GpuPolicy, AGpuThatSpillsIsBoundByItsFreeMemory) {
  SpillingGpu gpu;
  const SearchSpace space{100, 200'000, 2 * kGiB, gpu_limit(SpillingGpu::kFree, true)};
  const SearchResult result = search_batch_size(space, {}, gpu).value_or(SearchResult{});
  EXPECT_EQ(result.end, SearchEnd::kMemory);
  EXPECT_THAT(gpu.try_size(result.largest).peak_bytes, AllOf(testing::Le(13 * kGiB), testing::Gt(12 * kGiB)));
}

TEST(GpuPolicy, SegmentsExpandExceptUnderWslAndTheUserWins) {
  const Scratch scratch;
  make_directories(scratch.path() / "proc/sys/kernel");
  scratch.write("proc/sys/kernel/osrelease", "6.8.0-generic\n");
  EXPECT_FALSE(is_wsl(scratch.path()));
  scratch.write("proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n");
  EXPECT_TRUE(is_wsl(scratch.path()));
  unsetenv("PYTORCH_ALLOC_CONF");
  setenv("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:64", 1);
  EXPECT_FALSE(allocator_settings(false, true));
  unsetenv("PYTORCH_CUDA_ALLOC_CONF");
  EXPECT_EQ(allocator_settings(false, true), "expandable_segments:True");
  EXPECT_EQ(allocator_settings(true, true), "expandable_segments:False");
}

TEST(GpuPolicy, EachBuildKnowsItsOldestGpu) {
  EXPECT_FALSE(why_too_old("RTX 2060", 75, "13.0"));
  EXPECT_FALSE(why_too_old("GTX 1080", 61, "12.9"));
  EXPECT_THAT(why_too_old("V100", 70, "13.0").value_or(""), HasSubstr("the CUDA 12 build"));
  EXPECT_THAT(why_too_old("GTX 980", 52, "12.9").value_or(""), HasSubstr("a GTX 10 or a newer GPU"));
}

TEST(GpuPolicy, OnlyShortagesAreRetried) {
  const auto fits = [](int code) {
    return fits_in_memory([&] { throw c10::AcceleratorError({"", "", 0}, code, "CUDA error"); });
  };
  EXPECT_FALSE(fits(2));
  EXPECT_THROW(fits(700), c10::AcceleratorError);
  EXPECT_FALSE(fits_in_memory([] { TORCH_CHECK(false, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling it"); }));
  EXPECT_THROW((void)fits_in_memory([] { TORCH_CHECK(false, "CUBLAS_STATUS_EXECUTION_FAILED"); }), c10::Error);
}

}  // namespace
}  // namespace nmt
