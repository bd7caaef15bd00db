#include "text/subword_cache.h"

#include <gmock/gmock.h>

#include "base/random.h"
#include "text/subword_trainer.h"

namespace nmt {
namespace {

// Plain words, and whatever could make a word's pieces depend on its neighbours.
std::string awkward_line(RandomStream& random, bool is_plain) {
  const std::vector<std::string> plain = {"the ", "dog", "s ", "of the ", "große ", "Hund", "12", ". ", "｟1｠"};
  const std::vector<std::string> odd = {" ",      "  ", "▁",    "\u00a0", "\t",  "\r",
                                        "\u0308", "😀", "日本", "ﬁ",      "<s>", "\xff"};
  std::string line;
  for (uint64_t left = random.below(12); left > 0; --left)
    line += is_plain || random.below(4) > 0 ? plain[random.below(plain.size())] : odd[random.below(odd.size())];
  return line;
}

TEST(SubwordCache, GivesWhatSentencePieceGivesForEveryKindOfModel) {
  RandomStream random(1);
  std::vector<std::string> text(400);
  for (std::string& line : text) line = awkward_line(random, true) + "x";
  for (SubwordOptions options : std::vector<SubwordOptions>{{},
                                                            {{"user_defined_symbols", "｟1｠"}},
                                                            {{"user_defined_symbols", "of▁the"}},
                                                            {{"model_type", "unigram"}},
                                                            {{"byte_fallback", "false"}},
                                                            {{"split_by_whitespace", "false"}},
                                                            {{"add_dummy_prefix", "false"}},
                                                            {{"remove_extra_whitespaces", "false"}},
                                                            {{"treat_whitespace_as_suffix", "true"}},
                                                            {{"normalization_rule_name", "nmt_nfkc"}}}) {
    SCOPED_TRACE(testing::PrintToString(options));
    options["vocab_size"] = "340";
    const Tokenizer tokenizer(train_subwords_on(text, options), "the test's model");
    const SubwordCache cache(tokenizer);
    for (int i = 0; i < 1500; ++i) {
      const std::string line = awkward_line(random, i % 3 == 0);
      TokenIds ids = tokenizer.encode(line);
      ASSERT_EQ(cache.encode(line), ids) << line;
      ASSERT_EQ(cache.decode(ids), tokenizer.decode(ids)) << line;
      ids.insert(ids.begin(), static_cast<TokenId>(random.below(tokenizer.vocabulary().size())));
      ASSERT_EQ(cache.decode(ids), tokenizer.decode(ids)) << line;
    }
  }
}

}  // namespace
}  // namespace nmt
