#include "runtime/arena.h"

#include <ATen/ops/empty.h>

#include <cstring>

#include "base/random.h"
#include "base/units.h"
#include "support/scratch.h"

namespace nmt {
namespace {

TEST(Arena, NeighboursMerge) {
  Arena arena;
  void* first = arena.allocate(kMiB);
  void* second = arena.allocate(kMiB);
  void* third = arena.allocate(kMiB);
  arena.allocate(1);
  for (void* block : {first, third, second}) arena.free(block);
  EXPECT_EQ(arena.allocate(3 * kMiB), first);
}

TEST(Arena, FragmentationCostsARetryButNoFailure) {
  Arena arena;
  arena.set_limit(10 * kMiB);
  void* hole = arena.allocate(4 * kMiB);
  arena.allocate(4 * kMiB);
  arena.free(hole);
  EXPECT_NE(arena.allocate(5 * kMiB), nullptr);
  EXPECT_EQ(arena.stats().retries, 1);
  EXPECT_EQ(arena.resident_bytes(), 9 * kMiB);
  EXPECT_EQ(arena.allocate(2 * kMiB), nullptr);
  EXPECT_EQ(arena.stats().peak_bytes, 9 * kMiB);
}

TEST(Arena, LiveBlocksKeepTheirContentThroughRetries) {
  Arena arena;
  arena.set_limit(4 * kMiB);
  RandomStream random(1);
  std::vector<std::span<char>> live(40);
  for (int round = 0; round < 5000; ++round) {
    const size_t slot = random.below(live.size());
    if (!live[slot].empty()) {
      ASSERT_EQ(live[slot].front(), slot + 1);
      ASSERT_EQ(live[slot].back(), slot + 1);
      arena.free(std::exchange(live[slot], {}).data());
      continue;
    }
    const auto size = static_cast<int64_t>(1 + random.below(400'000));
    if (auto* block = static_cast<char*>(arena.allocate(size))) {
      ASSERT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0);
      std::memset(block, static_cast<int>(slot + 1), size);
      live[slot] = {block, static_cast<size_t>(size)};
    }
  }
  EXPECT_GT(arena.stats().retries, 100);
  EXPECT_LE(arena.stats().peak_bytes, 4 * kMiB);
}

TEST(Arena, TensorsRunOutOfMemoryAndRecover) {
  Arena& arena = cpu_arena();
  const int64_t limit = arena.limit();
  arena.set_limit(arena.stats().live_bytes + kMiB);
  EXPECT_FALSE(fits_in_memory([] { at::empty({kMiB}, at::kFloat); }));
  EXPECT_TRUE(fits_in_memory([] { at::empty({kMiB}, at::kByte); }));
  EXPECT_THROW((void)fits_in_memory([] { at::empty({-1}); }), c10::Error) << "other errors are not 'too large'";
  arena.set_limit(limit);
}

}  // namespace
}  // namespace nmt
