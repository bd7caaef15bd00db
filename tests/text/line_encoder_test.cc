#include "text/line_encoder.h"

#include <regex>

#include "base/utf8.h"
#include "data/pair_filter.h"
#include "support/scratch.h"
#include "text/pipeline_setup.h"

namespace nmt {
namespace {

using Words = std::vector<std::string>;

// The model of fixtures/lines.json, with which end_to_end/test_script.py tests translate.py.
class TableOfLines : public testing::Test {
 protected:
  TableOfLines() {
    std::string text = table["alphabet"].get<std::string>() + "\n";
    for (const Json& row : table["lines"]) {
      for (const std::string sentence : row["sentences"]) text += sentence + "\n";
    }
    Json settings = table["config"];
    const std::string file = scratch.write("text", text);
    settings["data"]["train_features_file"] = settings["data"]["train_labels_file"] = {file, file};
    config = load_config({.text = settings.dump()});
    options = TranslateOptions().with(config.translate);
    pipeline = std::make_unique<TextPipeline>(prepare_pipeline(config.data, scratch.path()));
  }

  Words tokens_of(const TokenIds& ids) const {
    Words tokens;
    for (const TokenId id : ids) tokens.push_back(pipeline->source.vocabulary().tokens()[id]);
    return tokens;
  }

  // Each character is a token, but for the tags and the numbered tokens.
  static Words tokens_written(const std::string& text) {
    static const std::regex kToken(R"(<2..>|\[formal\]|｟/?\d+/?｠|.[\x80-\xbf]*)");
    return {std::sregex_token_iterator(text.begin(), text.end(), kToken), {}};
  }

  const Json table = parse_json(read_file(Path(NMT_FIXTURES) / "lines.json"));
  Scratch scratch;
  Config config;
  TranslateOptions options;
  std::unique_ptr<TextPipeline> pipeline;
};

TEST_F(TableOfLines, GivesEachLineItsSentencesAndTokens) {
  const LineEncoder encoder(*pipeline, options, 0);
  for (const Json& row : table["lines"]) {
    SCOPED_TRACE(row["line"]);
    const SourceLine line = encoder.encode(row["line"].get<std::string>());
    ASSERT_EQ(line.split.sentences, row["sentences"].get<Words>());
    for (size_t i = 0; i < line.sentences.size(); ++i)
      EXPECT_EQ(tokens_of(line.sentences[i].encoded.ids), tokens_written(row["tokens"][i]));
  }
}

// As it is typed, as it is after recasing, and as the model should get it.
struct DrawnSentence {
  std::string typed;
  std::string recased;
  std::string tokens;
};

DrawnSentence draw_sentence(RandomStream& random) {
  const Words words = {"stop", "there", "quick", "foxes"};
  const bool is_in_capitals = random.below(4) == 0;
  DrawnSentence sentence;
  int number = 0;
  for (uint64_t i = 0, count = 2 + random.below(4); i < count; ++i) {
    std::string word = i == 0 ? "Stop" : words[random.below(words.size())];
    const uint64_t kind = random.below(4);
    const auto written = [&](const std::string& text) {
      return (i > 0 ? " " : "") + (kind == 0 ? "<b>" + text + "</b>" : kind == 1 ? text + " {name}" : text);
    };
    sentence.typed += written(is_in_capitals ? utf8::to_upper(word) : word);
    sentence.recased += written(word);
    sentence.tokens += kind == 0   ? fmt::format("{0}｟{1}｠▁{2}｟/{1}｠", i == 0 ? "▁" : "", ++number, word)
                       : kind == 1 ? fmt::format("▁{}▁｟{}/｠", word, ++number)
                                   : "▁" + word;
  }
  return {sentence.typed + "!", sentence.recased + "!", sentence.tokens + "!"};
}

TEST_F(TableOfLines, TrainingScoringAndTranslationGiveASentenceTheSameTokens) {
  struct Start {
    std::string prefix, typed, tokens;
  };
  const std::vector<Start> starts = {{"", "", ""},
                                     {"<2de>", "", "<2de>"},
                                     {"", "<2fr> ", "<2fr>"},
                                     {"<2de>", "<2de> ", "<2de>"},
                                     {"<2de>", "<2fr>  ", "<2fr>"},
                                     {"<2de>", "[formal] ", "<2de>[formal]"},
                                     {"<2de>", "<2fr> [formal] ", "<2fr>[formal]"},
                                     {"go on", "", "▁go▁on"},
                                     {"go on", "<2fr> ", "▁go▁on<2fr>"}};
  RandomStream random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const Start& start = starts[random.below(starts.size())];
    options.prefixes = {start.prefix};
    pipeline->source_controls = {random.below(2) == 0, random.below(2) == 0};
    std::vector<DrawnSentence> drawn(1 + random.below(3));
    std::string line = start.typed;
    for (DrawnSentence& sentence : drawn) line += (sentence = draw_sentence(random)).typed + " ";
    SCOPED_TRACE(line);
    const SourceLine translated = LineEncoder(*pipeline, options, 0).encode(line);
    ASSERT_EQ(translated.sentences.size(), drawn.size());
    for (size_t i = 0; i < drawn.size(); ++i) {
      Words expected = tokens_written(start.tokens + drawn[i].tokens);
      if (pipeline->source_controls.start) expected.insert(expected.begin(), "<s>");
      if (pipeline->source_controls.end) expected.emplace_back("</s>");
      const TextPair pair{start.typed + drawn[i].recased, drawn[i].recased};
      const EncodedLine scored = pipeline->encode(pair, options.prefixes, Purpose::kInference).source;
      ASSERT_EQ(tokens_of(examine_pair(pair, options.prefixes, config.data, *pipeline).tokens.source), expected);
      ASSERT_EQ(tokens_of(scored.ids), expected);
      ASSERT_EQ(tokens_of(translated.sentences[i].encoded.ids), expected);
      ASSERT_EQ(tokens_of({scored.text().begin(), scored.text().end()}), tokens_written(drawn[i].tokens));
    }
  }
}

TEST_F(TableOfLines, ARunOfFormat2KeepsBothTheTypedTagAndThePrefix) {
  pipeline->rules = TextRules::kFormat2;
  const auto tokens_for = [&](Purpose purpose) {
    return tokens_of(pipeline->encode({"<2de> a", "a"}, {"<2de>"}, purpose).source.ids);
  };
  EXPECT_THAT(tokens_for(Purpose::kTraining), ElementsAre("<2de>", "<2de>", "▁", "a"));
  EXPECT_THAT(tokens_for(Purpose::kInference), ElementsAre("<2de>", "▁", "a"));
}

}  // namespace
}  // namespace nmt
