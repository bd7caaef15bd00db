#include "checkpoint/safetensors.h"

#include "support/scratch.h"

namespace nmt {
namespace {

TEST(Safetensors, ArraysComeBackOnlyInTheirOwnShape) {
  const Scratch scratch;
  const Path path = scratch.path() / "arrays";
  SafetensorsWriter writer(path, {{"b", {1}}, {"a", {2, 1}}});
  writer.append(std::vector<float>{1});
  writer.append(std::vector<float>{2, 3});
  writer.finish();
  std::vector<float> values(2);
  SafetensorsReader(path).read({"a", {2, 1}}, values);
  EXPECT_THAT(values, ElementsAre(2, 3));
  EXPECT_THAT(refusal([&] { SafetensorsReader(path).read({"a", {1, 2}}, values); }), HasSubstr("another model"));
}

}  // namespace
}  // namespace nmt
