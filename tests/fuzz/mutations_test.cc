#include "base/random.h"
#include "fuzz/targets.h"
#include "support/scratch.h"

namespace nmt {
namespace {

// A few seeded mutations; scripts/fuzz.sh makes millions of guided ones.
TEST(Parsers, ReadOrRefuseDamagedInput) {
  for (const auto& [name, target] : fuzz::targets()) {
    const Scratch scratch;
    const std::vector<std::string> examples = target.examples(scratch.path());
    for (uint64_t seed = 0; seed < 200; ++seed) {
      RandomStream random(seed);
      std::string bytes = examples[seed % examples.size()];
      const size_t place = random.below(bytes.size());
      bytes.replace(place, random.below(3), bytes.substr(random.below(bytes.size()), random.below(3)));
      EXPECT_NO_THROW(target.run(bytes, scratch.path())) << name << ", seed " << seed;
    }
  }
}

}  // namespace
}  // namespace nmt
