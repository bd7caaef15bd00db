#include "convert/huggingface/weight_files.h"

#include <numeric>

#include "base/random.h"
#include "support/scratch.h"
#include "support/tiny_huggingface.h"

namespace nmt {
namespace {

// Each element of the storage is its own place in it.
TEST(WeightFiles, AViewIsReadByItsStridesOrRefusedIfItLeavesItsStorage) {
  const Scratch scratch;
  std::vector<float> storage(40);
  std::iota(storage.begin(), storage.end(), 0.0F);
  int refused = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    RandomStream random(seed);
    const auto draw = [&](uint64_t bound) { return static_cast<int64_t>(random.below(bound)); };
    const bool is_legacy = seed % 2 == 0;  // zip_bytes() compresses, so there a view starts at 0.
    const hf::PickledTensor view{
        "F32", "0", 40, is_legacy ? draw(20) : 0, {1 + draw(5), 1 + draw(5)}, {draw(12), draw(12)}};
    std::vector<float> expected;
    for (int64_t row = 0; row < view.shape[0]; ++row) {
      for (int64_t column = 0; column < view.shape[1]; ++column)
        expected.push_back(static_cast<float>(view.offset + row * view.strides[0] + column * view.strides[1]));
    }
    scratch.write("pytorch_model.bin", torch_file(view, storage, is_legacy));
    if (expected.back() < 40) {
      EXPECT_EQ(hf::WeightFiles(scratch.path()).read("a"), expected) << seed;
    } else {
      EXPECT_THAT(refusal([&] { hf::WeightFiles{scratch.path()}; }), HasSubstr("reaches past its data")) << seed;
      ++refused;
    }
  }
  EXPECT_THAT(refused, AllOf(testing::Gt(20), testing::Lt(180)));
}

TEST(WeightFiles, EveryShortenedFileIsRefused) {
  const Scratch scratch;
  for (const bool is_legacy : {false, true}) {
    const std::string whole = torch_file({"F32", "0", 2, 0, {2}, {1}}, {1, 2}, is_legacy);
    for (size_t size = 0; size < whole.size(); ++size) {
      scratch.write("pytorch_model.bin", whole.substr(0, size));
      EXPECT_THROW(hf::WeightFiles(scratch.path()).read("a"), UserError) << size;
    }
  }
}

TEST(WeightFiles, NoNameLeadsOutOfTheFolder) {
  const Scratch scratch;
  for (const char* name : {"../a", "/a", "b/../../a", "..", "", "b\\a"}) {
    const Path index = scratch.write("index.json", Json{{"weight_map", {{"x", name}}}}.dump());
    EXPECT_THAT(refusal([&] { hf::shards_of(index); }), HasSubstr("not a file beside it")) << name;
  }
  scratch.write("model/pytorch_model.bin", torch_file({"F32", "../../../a", 1, 0, {1}, {1}}, {7}, false));
  EXPECT_THAT(hf::WeightFiles(scratch.path() / "model").read("a"), ElementsAre(7));
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator(scratch.path()), {}), 3);
}

TEST(Pickle, TooManyValuesAreRefused) {
  const std::string nested = ")" + std::string(2'000'000, '\x85') + ".";
  std::string_view bytes = nested;
  EXPECT_THAT(refusal([&] { hf::skip_pickle(bytes, "a"); }), HasSubstr("too many values"));
}

}  // namespace
}  // namespace nmt
