#include "convert/opennmt_tf/tensor_bundle.h"

#include "base/random.h"
#include "support/scratch.h"
#include "support/tensor_bundles.h"

namespace nmt {
namespace {

using Tensors = std::map<std::string, std::vector<float>>;

constexpr const char* kDataFile = "ckpt-1.data-00000-of-00001";

Tensors floats_in(const Path& prefix) {
  const tf::TensorBundle bundle(prefix);
  Tensors tensors;
  for (const auto& [name, entry] : bundle.entries()) {
    if (entry.type == 1) tensors[name] = bundle.read_floats(name);
  }
  return tensors;
}

TEST(TensorBundle, GivesBackRandomTensors) {
  const Scratch scratch;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    RandomStream random(seed);
    std::map<std::string, std::string> rows = {{"", bundles::header()}};
    std::string data;
    Tensors tensors;
    for (int i = 0; i < 20; ++i) {
      const std::string name = fmt::format("model/{}/layer/{}", random.below(3), i);
      std::vector<int64_t> shape(random.below(4));
      size_t size = 1;
      for (int64_t& each : shape) size *= each = static_cast<int64_t>(random.below(6));
      std::generate_n(std::back_inserter(tensors[name]), size, [&] { return static_cast<float>(random.below(999)); });
      rows[name] = bundles::entry(shape, tensors[name], data);
    }
    scratch.write("ckpt-1.index", bundles::index_of(bundles::block_of(rows)));
    scratch.write(kDataFile, data);
    EXPECT_EQ(floats_in(scratch.path() / "ckpt-1"), tensors) << seed;
  }
}

TEST(TensorBundle, DamageToOneOfTensorFlowsIsRefusedOrChangesNoValue) {
  const std::string real = NMT_FIXTURES "/opennmt-tf/run/ckpt-600";
  const Tensors whole = floats_in(real);
  ASSERT_EQ(tf::TensorBundle(real).read_integer("optimizer/iter/.ATTRIBUTES/VARIABLE_VALUE"), 600);
  const Scratch scratch;
  int refused = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    RandomStream random(seed);
    std::array files = {read_file(real + ".index"), read_file(real + ".data-00000-of-00001")};
    std::string& damaged = files.at(seed % 2);
    const size_t place = random.below(damaged.size());
    damaged[place] = static_cast<char>(damaged[place] ^ (1 << random.below(8)));
    if (seed % 5 == 0) damaged.resize(place);
    scratch.write("ckpt-1.index", files[0]);
    scratch.write(kDataFile, files[1]);
    const std::string reason = refusal([&] { EXPECT_EQ(floats_in(scratch.path() / "ckpt-1"), whole) << seed; });
    refused += reason.find("Copy it again") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(refused, 150);
}

TEST(TensorBundle, AClaimOfMoreThanTheFileHoldsAllocatesNothing) {
  const Scratch scratch;
  std::string data;
  const std::string huge = bundles::entry({int64_t{1} << 40U}, {1}, data) +
                           protobuf::field(5, protobuf::WireType::kVarint, protobuf::varint(uint64_t{1} << 42U));
  scratch.write("ckpt-1.index", bundles::index_of(bundles::block_of({{"", bundles::header()}, {"a", huge}})));
  scratch.write(kDataFile, data);
  EXPECT_THAT(refusal([&] { floats_in(scratch.path() / "ckpt-1"); }), HasSubstr("is cut short"));
}

}  // namespace
}  // namespace nmt
