#include "serve/scheduler.h"

#include <gmock/gmock.h>

#include "support/made_up_service.h"

namespace nmt {
namespace {

using testing::ElementsAre;

// Everything is submitted first, or from inside a round, so that no test depends on time.
class SchedulerTest : public testing::Test {
 protected:
  Reply submit(std::vector<std::string> lines, int64_t n_best = 1) {
    const Reply reply{[this](const HttpResponse& response) {
      replies_.push_back(response.status == 200 ? response.body : "refused");
    }};
    const auto respond = [](std::span<const LineAnswer> answers) {
      return HttpResponse{200, answers.front().texts.front().substr(0, 1) + answers.back().texts.back().substr(0, 1)};
    };
    scheduler_.submit({{&model_, {.n_best = n_best}}, std::move(lines), respond, reply});
    return reply;
  }

  void run() {
    scheduler_.close();
    scheduler_.run();
  }

  ShoutingModel model_;
  Scheduler scheduler_;
  std::vector<std::string> replies_;
};

TEST_F(SchedulerTest, RequestsWithTheSameOptionsGoTogetherAndEachGetsItsOwnAnswer) {
  submit({"a", "bbb", "cc"});
  submit({"d"}, 2);
  submit({"eee", "f"});
  run();
  EXPECT_THAT(model_.calls, ElementsAre(5, 1));
  EXPECT_THAT(replies_, ElementsAre("AC", "EF", "DD"));
}

TEST_F(SchedulerTest, AShortRequestOvertakesALongOneThatHasBegun) {
  submit(std::vector<std::string>(100, std::string(100, 'l')));
  model_.on_call = [this] { model_.calls.size() == 1 ? void(submit({"s"})) : void(); };
  run();
  EXPECT_EQ(model_.calls.at(1), 1);
  EXPECT_THAT(replies_, ElementsAre("SS", "LL"));
}

TEST_F(SchedulerTest, OneRequestsFaultIsItsOwn) {
  submit({"a"});
  submit({"bad"});
  submit({"c"});
  run();
  EXPECT_THAT(replies_, testing::UnorderedElementsAre("AA", "refused", "CC"));
}

TEST_F(SchedulerTest, WhatIsAbandonedIsNotTranslated) {
  *submit({"a", "b"}).is_abandoned = true;
  submit({"c"});
  run();
  EXPECT_THAT(model_.calls, ElementsAre(1));
}

TEST_F(SchedulerTest, LongRequestsAtTheLimitLeaveRoomForShortOnes) {
  const std::vector<std::string> lines = {std::string(2000, 'l')};
  for (size_t i = 0; i < Scheduler::kMostRequests; ++i) submit(lines);
  EXPECT_THROW(submit(lines), Refusal);
  EXPECT_NO_THROW(submit({"s"}));
  EXPECT_THROW(submit({std::string(Scheduler::kLongestLine + 1, 'l')}), Refusal);
}

}  // namespace
}  // namespace nmt
