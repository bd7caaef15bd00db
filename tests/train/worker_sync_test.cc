#include "train/worker_sync.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

// A second worker, which always sends `value`.
class Echo final : public Transport {
 public:
  explicit Echo(const Json& value) { Json::to_cbor(Json::array({value, 0, ""}), message_); }

  std::vector<std::string> all_gather(const std::string& message) override { return {message, message_}; }
  void all_reduce(void* /*values*/, int /*count*/, Element /*element*/) override {}
  void broadcast(void* /*bytes*/, int /*count*/) override {}
  void close() override {}

 private:
  std::string message_;
};

// What a worker that has `own` settles on, beside one that has `other`.
Precision precision_beside(Precision own, c10::ScalarType other) {
  const Placement placement{.size = 2};
  Watchdog watchdog(placement, 1);
  Echo link(other);
  RunOptions options;
  options.device.name = "cpu";
  return common_precision(ProcessGroup(placement, link, watchdog), {.precision = own}, Device(options.device));
}

TEST(CommonPrecision, IsTheBestThatAllWorkersHave) {
  EXPECT_EQ(precision_beside(Precision::kBfloat16, c10::kBFloat16), Precision::kBfloat16);
  EXPECT_EQ(precision_beside(Precision::kBfloat16, c10::kHalf), Precision::kFloat16);
  EXPECT_EQ(precision_beside(Precision::kBfloat16, c10::kFloat), Precision::kFloat32);
  EXPECT_EQ(precision_beside(Precision::kFloat32, c10::kHalf), Precision::kFloat32);
}

}  // namespace
}  // namespace nmt
