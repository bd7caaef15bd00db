#include "runtime/staging.h"

#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

#include "support/tensors.h"

namespace nmt {
namespace {

using Access = StagedTask::Access;

// total += term, with both far away. Each task notes where its near copy was.
std::vector<StagedTask> additions(const std::vector<Tensor>& totals, const std::vector<Tensor>& terms,
                                  std::vector<const void*>& places) {
  std::vector<StagedTask> tasks;
  tasks.reserve(totals.size());
  for (size_t i = 0; i < totals.size(); ++i) {
    tasks.push_back(
        {{{totals[i], Access::kReadWrite}, {}, {terms[i], Access::kRead}}, [&places](std::span<const Tensor> near) {
           places.push_back(near[0].data_ptr());
           near[0].add_(near[2]);
           near[2].zero_();
         }});
  }
  return tasks;
}

TEST(Staging, OnEitherSideTasksOfAnySizeChangeOnlyWhatTheyMayWrite) {
  RandomStream random(5);
  for (const bool on_device : {false, true}) {
    std::vector<Tensor> totals;
    std::vector<Tensor> terms;
    for (uint64_t i = 0; i < 200; ++i) {
      const auto size = static_cast<int64_t>(1 + random.below(on_device ? 1000 : 120));
      totals.push_back(random_tensor({size}, i));
      terms.push_back(random_tensor({size}, 1000 + i));
    }
    std::vector<const void*> places;
    Staging staging(at::kCPU, 1024);
    if (on_device) {
      staging.run_on_device(additions(totals, terms, places), at::zeros({16384}, at::kByte));
    } else {
      staging.queue_on_host(additions(totals, terms, places));
      staging.finish_all();
    }
    ASSERT_EQ(places.size(), totals.size());
    for (uint64_t i = 0; i < totals.size(); ++i) {
      EXPECT_NE(places[i], totals[i].data_ptr());
      EXPECT_TRUE(terms[i].equal(random_tensor(terms[i].sizes(), 1000 + i)));
      EXPECT_TRUE(totals[i].equal(random_tensor(terms[i].sizes(), i).add(terms[i])));
    }
  }
}

TEST(Staging, RunsNothingBeforeItIsAskedToAndNothingThatWasDropped) {
  const std::vector<Tensor> totals = at::zeros({20, 100}).unbind();
  const std::vector<Tensor> terms = at::zeros({20, 100}).add(1).unbind();
  std::vector<const void*> places;
  Staging staging(at::kCPU, 1024);
  const Staging::Ticket first = staging.queue_on_host(additions(totals, terms, places));
  staging.queue_on_host(additions(totals, terms, places));
  EXPECT_TRUE(places.empty());
  staging.finish(first);
  staging.drop_all();
  staging.finish_all();
  for (const Tensor& total : totals) EXPECT_TRUE(total.eq(1).all().item<bool>());
}

}  // namespace
}  // namespace nmt
