#include "config/model_file.h"

#include <fmt/ranges.h>

#include "base/random.h"
#include "support/scratch.h"

namespace nmt {
namespace {

ModelFile model_in(const std::string& source) { return read_model_file(Scratch().write("model.py", source)); }

std::string fault_in(const std::string& source) {
  return refusal([&] { model_in(source); });
}

TEST(ModelFile, RandomSizesAreReadHoweverTheyAreWritten) {
  const std::vector<std::string> forms = {
      "import opennmt as onmt\nmodel = lambda: onmt.models.Transformer({})",
      "from opennmt.models import Transformer\ndef model():\n\t'''A ( text.'''\n\treturn Transformer({})",
      "import opennmt\r\nclass A(opennmt.models.Transformer):\r\n  def __init__(self, dtype=None):\r\n"
      "    super(A, self).__init__({})\r\nmodel = A",
      "\xEF\xBB\xBFimport opennmt\nclass A(opennmt.models.Transformer): pass\nclass B(A):\n def __init__(self):\n"
      "  super().__init__({})\ndef model(): return B()"};
  const std::vector<std::string> commas = {",", ", ", ",\n", ",  # a) comment\n      "};
  for (uint64_t seed = 0; seed < 200; ++seed) {
    RandomStream random(seed);
    std::string constants;
    std::vector<std::string> arguments;
    std::map<std::string, uint64_t> sizes;
    for (const char* key : {"num_layers", "num_units", "num_heads", "ffn_inner_dim"}) {
      const uint64_t size = sizes[key] = 2 * (1 + random.below(500));
      constants += fmt::format("N_{} = {}\n", key, size / 2);
      const std::array values = {fmt::format("{}", size), fmt::format("2 * N_{}", key),
                                 fmt::format("({} + 1)", size - 1)};
      const auto place = static_cast<int64_t>(random.below(arguments.size() + 1));
      arguments.insert(arguments.begin() + place, fmt::format("{} = {}", key, values.at(random.below(3))));
    }
    std::string source =
        fmt::format(fmt::runtime(forms[seed % forms.size()]), fmt::join(arguments, commas[random.below(4)]));
    source.insert(source.find('\n') + 1, constants);
    const Json model = model_in(source).model;
    for (const auto& [key, size] : sizes) EXPECT_EQ(model[key], size) << source;
  }
}

TEST(ModelFile, ACatalogModelKeepsItsNameAndAddsItsRecipe) {
  const ModelFile file = model_in(R"(import opennmt
class Mine(opennmt.models.TransformerBig):
    def auto_config(self, num_replicas=1):
        config = super().auto_config(num_replicas=num_replicas)
        return opennmt.utils.misc.merge_dict(config, {"params": {"beam_width": 7}})
model = Mine
)");
  EXPECT_EQ(file.model_type, "TransformerBig");
  EXPECT_THAT(file.recipes, ElementsAre(Json::parse(R"({"params": {"beam_width": 7}})")));
}

TEST(ModelFile, AllElseIsRefusedByItsLineWithWhatWasUnderstood) {
  EXPECT_THAT(fault_in(R"(import os, opennmt
os.system("echo")
def model():
    return opennmt.models.Transformer(
        source_inputter=opennmt.inputters.ParallelInputter([]),
        num_layers=3,
        num_heads=int(os.environ["HEADS"]))
)"),
              AllOf(HasSubstr("line 2: "), HasSubstr("line 5: source_inputter"), HasSubstr("line 7: num_heads"),
                    HasSubstr("model:\n"), HasSubstr("\n  num_layers: 3")));
  EXPECT_THAT(fault_in("from mine import Transformer\nmodel = Transformer"), HasSubstr("from another file"));
  EXPECT_THAT(fault_in("import opennmt\nmodel = opennmt.models.NMTBigV1"), HasSubstr("line 2: NMTBigV1"));
  EXPECT_THAT(fault_in("def model():\n  return model()"), HasSubstr("line 2: "));
  EXPECT_THAT(fault_in("def model(a=b).c(d, e): return a"), HasSubstr("line 1: "));
  EXPECT_THAT(fault_in("model = Transformer({=a, 1})"), HasSubstr("line 1: "));
  EXPECT_THAT(fault_in("a = 1"), HasSubstr("defines no `model`"));
}

TEST(ModelFile, LimitsHold) {
  EXPECT_THAT(fault_in("model = " + std::string(100'000, '(')), HasSubstr("model.py"));
  EXPECT_THAT(fault_in(std::string(300'000, '\n')), HasSubstr("model.py"));
  std::string doubling = "a = [1]\n";
  for (int i = 0; i < 100; ++i) doubling += "a = [a, a]\n";
  EXPECT_THAT(fault_in(doubling + "model = a"), HasSubstr("model.py"));
}

}  // namespace
}  // namespace nmt
