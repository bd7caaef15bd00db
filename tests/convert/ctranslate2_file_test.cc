#include "convert/ctranslate2_file.h"

#include "base/random.h"
#include "checkpoint/safetensors.h"
#include "support/scratch.h"

namespace nmt {
namespace {

TEST(Ctranslate2File, GivesBackAnyArrays) {
  const Scratch scratch;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    RandomStream random(seed);
    std::map<std::string, std::vector<float>> arrays;
    ct2::Writer writer(scratch.path() / "model.bin", seed + 1);
    for (uint64_t i = 0; i <= seed; ++i) {
      ArrayInfo array{std::to_string(i),
                      std::vector<int64_t>(random.below(4), static_cast<int64_t>(1 + random.below(5)))};
      std::generate_n(std::back_inserter(arrays[array.name]), array.size(),
                      [&] { return static_cast<float>(random.normal()); });
      writer.add(array.name, array.shape, ct2::Type::kFloat32, arrays[array.name]);
    }
    writer.finish({{"alias", "0"}});
    arrays["alias"] = arrays["0"];
    ct2::Reader reader(scratch.path() / "model.bin");
    for (const auto& [name, values] : arrays) EXPECT_EQ(reader.read(name), values);
  }
}

}  // namespace
}  // namespace nmt
