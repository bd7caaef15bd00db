#include "autotune/search.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/random.h"
#include "base/units.h"

namespace nmt {
namespace {

// Memory is a straight line, bent where the logits stop growing.
struct FakeDevice : Probe {
  int64_t limit = 4 * kGiB;
  int64_t resting = kGiB;
  int64_t bytes_per_token = 300'000;
  int64_t logit_bytes_per_token = 128'000;
  double hidden_waste = 0;  // Fragmentation that the peak doesn't show.
  int64_t confirmation_extra = 0;
  bool spills = false;
  std::function<double(double)> seconds = [](double) { return 1; };
  std::vector<Trial> trials;
  std::vector<int64_t> confirmed;

  int64_t peak(int64_t size) const {
    return resting + size * bytes_per_token + std::min<int64_t>(size, 256) * logit_bytes_per_token;
  }
  bool fits(int64_t bytes) const {
    return static_cast<double>(bytes) * (1 + hidden_waste) <= static_cast<double>(limit);
  }

  Trial try_size(int64_t size) override {
    return {size, spills || fits(peak(size)), peak(size), seconds(static_cast<double>(size))};
  }

  Trial confirm(int64_t size) override {
    const Trial trial{size, fits(peak(size) + confirmation_extra), peak(size), 1};
    if (trial.fits) confirmed.push_back(size);
    return trial;
  }

  void report(const Trial& trial) override { trials.push_back(trial); }

  // A batch size of 0 if nothing fits.
  SearchResult search(int64_t largest = 100'000'000, const AutotuneConfig& config = {}) {
    return search_batch_size({100, largest, resting, limit}, config, *this).value_or(SearchResult{});
  }

  void expect_near_the_limit(int64_t largest) const {
    EXPECT_TRUE(fits(peak(largest)));
    EXPECT_FALSE(fits(peak(largest + largest / 49 + 1)));
  }
};

TEST(Search, FindsTheLimitInFewTrialsOnAnyDevice) {
  RandomStream random(1);
  for (int i = 0; i < 500; ++i) {
    FakeDevice device;
    device.bytes_per_token = 10'000 + static_cast<int64_t>(random.below(800'000));
    device.limit = device.peak(static_cast<int64_t>(101 * std::pow(5000, random.uniform())));  // Up to 400 GB.
    const SearchResult result = device.search();
    device.expect_near_the_limit(result.largest);
    EXPECT_LE(device.trials.size(), 8);
    EXPECT_EQ(result.end, SearchEnd::kMemory);
    EXPECT_NEAR(result.batch_size, std::max<int64_t>(100, result.largest * 95 / 100), 1);
    EXPECT_THAT(device.confirmed, testing::ElementsAre(result.batch_size));
  }
}

TEST(Search, FallsBackToBisectionWhenTheLineIsWrong) {
  for (const double waste : {0.02, 0.1, 0.5, 2.0}) {
    FakeDevice device;
    device.hidden_waste = waste;
    device.expect_near_the_limit(device.search().largest);
    EXPECT_LE(device.trials.size(), waste <= 0.1 ? 8 : 15) << waste;
  }
}

TEST(Search, TakesNoMarginWhenMemoryIsNotTheBound) {
  FakeDevice device;
  const SearchResult result = device.search(4096);
  EXPECT_EQ(result.batch_size, 4096);
  EXPECT_EQ(result.end, SearchEnd::kTopOfSpace);
  EXPECT_EQ(device.trials.size(), 2);
}

TEST(Search, ADeviceThatSpillsIsBoundByItsLimit) {
  FakeDevice device;
  device.spills = true;
  device.expect_near_the_limit(device.search().largest);
}

TEST(Search, ReturnsOnlyAConfirmedSize) {
  FakeDevice device;
  device.confirmation_extra = kGiB;
  const SearchResult result = device.search();
  EXPECT_THAT(device.confirmed, testing::ElementsAre(result.batch_size));
  device.confirmation_extra = device.limit;
  EXPECT_EQ(device.search().batch_size, 0);
}

TEST(Search, FastestComparesTokensPerSecond) {
  FakeDevice device;
  device.seconds = [](double size) { return 0.1 + size * 1e-4; };
  EXPECT_EQ(device.search(8192, {.mode = AutotuneMode::kFastest}).batch_size, 8192);
  device.seconds = [](double size) { return 0.1 + size * (size > 3000 ? 1e-3 : 1e-4); };
  EXPECT_EQ(device.search(8192, {.mode = AutotuneMode::kFastest}).batch_size, 2048);
}

TEST(Search, ATimeoutKeepsTheLargestSizeThatRan) {
  FakeDevice device;
  const SearchResult result = device.search(100'000, {.timeout_seconds = 2});
  EXPECT_EQ(result.end, SearchEnd::kTimeout);
  ASSERT_EQ(device.trials.size(), 2);
  EXPECT_EQ(result.batch_size, device.trials.back().size);
}

}  // namespace
}  // namespace nmt
