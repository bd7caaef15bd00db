#include "support/word_corpus.h"

namespace nmt {
namespace {

class Cache : public WordCorpus {
 protected:
  Path file(const char* name) const { return config.model_dir / "corpus-cache" / name; }

  // Whether loading now tokenizes again.
  bool rebuilds() const {
    const auto long_ago = std::filesystem::file_time_type::clock::now() - std::chrono::hours(1);
    last_write_time(file("tokens.bin"), long_ago);
    load();
    return last_write_time(file("tokens.bin")) > long_ago + std::chrono::minutes(1);
  }

  std::string why_refused(const std::string& sources, const std::string& targets) {
    config.data.train_files.clear();
    add_part(sources, targets);
    return refusal([&] { load(); });
  }

  static std::string repeat(const std::string& line, int count) {
    std::string lines;
    for (int i = 0; i < count; ++i) lines += line;
    return lines;
  }
};

TEST_F(Cache, DropsPairsWholeAndCountsThem) {
  config.data.maximum_features_length = 2;
  config.data.maximum_labels_length = 3;
  add_part("a a\n\na a a\na\nb\nb\n\xe4\n" + repeat("a\n", 100),
           "a a a\nb\nb\nb b b b\n \nb\nb\n" + repeat("x\n", 100));
  const Corpus corpus = load();
  EXPECT_EQ(corpus.size(), 102);
  EXPECT_EQ(corpus.pair(1), (TokenPair{{4}, {4}}));
  EXPECT_THAT(corpus.summary().dropped, ElementsAre(1, 0, 0, 2, 1, 1, 0, 0, 0, 0));
  EXPECT_EQ(corpus.summary().target.unknown, 100);
  EXPECT_EQ(corpus.longest(), (PairShape{2, 4}));
}

TEST_F(Cache, FiltersAreOffUntilAskedFor) {
  add_part("a\na \nb\nc\nd\ne\n", "b\nb\nb\n" + words(8) + "e\na\n");
  add_part("a\nb\n", "b\nc\n");
  EXPECT_EQ(load().size(), 8);
  config.data.filters = {.duplicates = true, .copies = true, .max_length_ratio = 3};
  const CorpusSummary filtered = load().summary();
  EXPECT_THAT(filtered.dropped, ElementsAre(0, 0, 0, 0, 0, 0, 1, 1, 0, 2));
  EXPECT_THAT(filtered.part_sizes, ElementsAre(3, 1));
  config.data.filters.validation_pairs = true;
  EXPECT_THAT(refusal([&] { load(); }), HasSubstr("data.filters.validation_pairs"));
}

TEST_F(Cache, LeavesOutValidationTextInEitherDirectionWhateverItsTags) {
  // As it is, reversed, in other tags and capitals, with another translation, and as a second reference.
  add_part("a b\nc d\n<i x=\"1\">A</i> b %s.\na b\nb b\n" + repeat("b a\n", 6),
           "c d\na b\ne\nd d\nd e\n" + repeat("d c\n", 6));
  config.data.eval_sets = {{{scratch.write("valid", "<b>a</b> b\nc c\n"), scratch.write("first", "c d\ne e\n")},
                            {scratch.write("second", "d e\ne e e\n")}}};
  EXPECT_EQ(load().summary().dropped[kValidationPair], 5);
  EXPECT_EQ(load().summary().validation_sources_kept, 0);
  config.data.filters.validation_pairs = false;
  const CorpusSummary kept = load().summary();
  EXPECT_EQ(kept.size(), 11);
  EXPECT_EQ(kept.validation_lines, 2);
  EXPECT_EQ(kept.validation_pairs_kept, 1);
}

TEST_F(Cache, KeepsAValidationSetThatIsMostOfTheCorpus) {
  add_part("a\nb\nc\n", "a a\nb b\nc c\n");
  config.data.eval_sets = {{{scratch.write("valid", "a\ta a\nb\tb b\n")}}};
  EXPECT_EQ(load().summary().validation_pairs_kept, 2);
  EXPECT_FALSE(rebuilds());
  config.data.filters.validation_pairs = true;
  EXPECT_EQ(load().size(), 1);
}

TEST_F(Cache, ByTheRulesOfFormat2DropsOnlyExactPairsAndOnlyWhenAsked) {
  pipeline.rules = TextRules::kFormat2;
  add_part("a\nb\na\nc\n", "b\na\nc\nd\n");
  config.data.eval_sets = {{{scratch.write("valid", "a\tb\n")}}};
  EXPECT_EQ(load().size(), 4);
  config.data.filters.validation_pairs = true;
  EXPECT_EQ(load().size(), 3);
}

TEST_F(Cache, RefusesWhatCannotBeTrainedOn) {
  config.data.maximum_features_length = 2;
  EXPECT_THAT(why_refused("a\nb\n\nc\n", "a\n"), AllOf(HasSubstr("has 4 lines"), HasSubstr("targets0' has 1")));
  EXPECT_THAT(why_refused("", ""), HasSubstr("is empty"));
  EXPECT_THAT(why_refused("a a a\n", "a\n"), HasSubstr("1 over train.maximum_features_length"));
  EXPECT_THAT(why_refused(repeat("a\n", 100), repeat("a\n", 98) + "\xe4\n\xe4\n"),
              HasSubstr("targets0', line 99: not UTF-8"));
  EXPECT_FALSE(exists(file("")));
}

TEST_F(Cache, ReadsTwoColumns) {
  config.data.train_files = {{scratch.write("table", "a\tb\t\t\n\nc\td\te\n" + repeat("c\td e\n", 100))}};
  const Corpus corpus = load();
  EXPECT_EQ(corpus.pair(0), (TokenPair{{3}, {4}}));
  EXPECT_EQ(corpus.pair(1), (TokenPair{{5}, {6, 7}}));
  EXPECT_EQ(corpus.summary().dropped[kNotTwoColumns], 1);
  scratch.write("table", "a\tb\nc d\n");
  EXPECT_THAT(refusal([&] { load(); }), AllOf(HasSubstr("line 2"), HasSubstr("data.train_labels_file")));
}

TEST_F(Cache, IsKeptUntilTheTextTheTokenizerOrAFilterChanges) {
  add_part("a\nb\n", "c\nd\n");
  load();
  EXPECT_FALSE(rebuilds());
  const Path targets = config.data.train_files[0].target;
  const auto written = last_write_time(targets);
  scratch.write("targets0", "c\ne\n");
  last_write_time(targets, written);
  EXPECT_TRUE(rebuilds()) << "the same size and time";
  pipeline.target = Tokenizer(Vocabulary({"e", "d", "c", "b", "a"}));
  EXPECT_TRUE(rebuilds());
  EXPECT_THAT(load().pair(1).target, ElementsAre(3));
  config.data.maximum_labels_length = 9;
  EXPECT_TRUE(rebuilds());
  config.data.train_files_weights = {2};
  EXPECT_FALSE(rebuilds());
}

TEST_F(Cache, HoldsLargeIdsAndIsTheSameOnAnyNumberOfThreads) {
  std::vector<std::string> many(70'000);
  for (size_t i = 0; i < many.size(); ++i) many[i] = std::to_string(i);
  many.back() = "b";
  pipeline.target = Tokenizer(Vocabulary(many));
  RandomStream random(1);
  add_random_part(9000, random);
  EXPECT_EQ(load(1).pair(8999).target.front(), 70'002);
  const std::string on_one = read_file(file("tokens.bin"));
  remove(file("summary.json"));
  load(5);
  EXPECT_TRUE(read_file(file("tokens.bin")) == on_one);
}

TEST_F(Cache, DamageIsNeverTrainedOn) {
  const auto damage = [&](const char* name, double place) {
    std::string bytes = read_file(file(name));
    bytes[static_cast<size_t>(place * static_cast<double>(bytes.size()))] ^= 1;
    write_file(file(name), bytes);
  };
  add_part(repeat("a\n", 120'000), repeat("b\n", 120'000));
  load();
  for (const char* name : {"tokens.bin", "index.bin", "summary.json"}) {
    damage(name, 0.5);
    EXPECT_TRUE(rebuilds()) << name;
  }
  resize_file(file("tokens.bin"), file_size(file("tokens.bin")) - 1);
  EXPECT_TRUE(rebuilds());
  damage("tokens.bin", 0.9);
  EXPECT_THAT(refusal<DamagedCache>([&] { load().pair(108'000); }), HasSubstr("made again"));
  EXPECT_TRUE(rebuilds());
}

}  // namespace
}  // namespace nmt
