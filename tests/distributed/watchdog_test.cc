#include "distributed/watchdog.h"

#include "base/liveness.h"
#include "support/scratch.h"

namespace nmt {
namespace {

// The first complaint in that many seconds, with `each_second` called before each.
std::string complaint(Watchdog& watchdog, int seconds, const std::function<void()>& each_second) {
  for (int second = 1; second <= seconds; ++second) {
    each_second();
    if (const auto stuck = watchdog.advance(1)) return fmt::format("{}: {}", second, *stuck);
  }
  return "";
}

TEST(Watchdog, LongWorkAndLongWaitsAreNoStall) {
  Watchdog watchdog({0, 2}, 10);
  EXPECT_EQ(complaint(watchdog, 100, [&] { watchdog.hear_from(1), liveness::tick(); }), "");
  const liveness::Pause waiting;
  EXPECT_EQ(complaint(watchdog, 100, [&] { watchdog.hear_from(1); }), "");
  watchdog.stop_watching(1);
  EXPECT_EQ(complaint(watchdog, 100, [] {}), "");
}

TEST(Watchdog, NamesOnlyTheSilentWorker) {
  Watchdog watchdog({0, 3}, 10);
  watchdog.hear_from(2);
  EXPECT_THAT(complaint(watchdog, 100, [&] { watchdog.hear_from(1), liveness::tick(); }),
              testing::StartsWith("10: worker 0 has heard nothing from worker 2 for"));
  EXPECT_THAT(watchdog.explain_broken_link(3), HasSubstr("connection to worker 2."));
}

TEST(Watchdog, AStalledTransportGetsItsRemedy) {
  Watchdog watchdog({1, 2}, 10);
  watchdog.set_activity("in an exchange. Try this.");
  EXPECT_THAT(complaint(watchdog, 100, [&] { watchdog.hear_from(0); }),
              AllOf(HasSubstr("worker 1 has made no progress"), HasSubstr("Try this.")));
}

TEST(Watchdog, BlamesTheWorkerWhoseSilenceStalledIt) {
  Watchdog watchdog({0, 2}, 10);
  EXPECT_EQ(complaint(watchdog, 3, [&] { watchdog.hear_from(1); }), "");
  EXPECT_THAT(complaint(watchdog, 100, [] {}), HasSubstr("nothing from worker 1"));
}

}  // namespace
}  // namespace nmt
