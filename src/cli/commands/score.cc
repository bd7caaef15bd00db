#include <fmt/ranges.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/commands/output_file.h"
#include "cli/commands/trained_model.h"
#include "eval/notice_log.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

constexpr size_t kPairsScoredTogether = 1024;

std::string format_score(const ScoredPair& score, const std::string& text, const ScoreConfig& config,
                         const Vocabulary& vocabulary) {
  std::vector<std::string_view> tokens;
  for (const TokenId id : score.labels) tokens.emplace_back(vocabulary.tokens()[id]);
  return fmt::format(
      "{:f} ||| {}{}\n", score.loss,
      config.with_token_level ? fmt::format("{} ||| {:f}", fmt::join(tokens, " "), fmt::join(score.losses, " ")) : text,
      score.alignment.field(config.alignments));
}

std::vector<Example> read_pairs(PairReader& reader, const ParallelFiles& files) {
  std::vector<Example> pairs;
  for (TextPair pair; pairs.size() < kPairsScoredTogether && reader.next(pair);
       pairs.push_back({reader.pairs_read(), pair.source, pair.target})) {
    if (!pair.has_two_columns)
      throw UserError("'{}', line {}: there should be one tab, between the source and its translation.",
                      files.source.string(), reader.line());
  }
  return pairs;
}

}  // namespace

void run_score(const Config& config, const RunOptions& options, const ParallelFiles& files, const Path& output_file) {
  if (!is_pipe(files.source) && !is_pipe(files.target)) {  // Unequal files fail before any output.
    for (PairReader reader(files); !read_pairs(reader, files).empty();) {
    }
  }
  PairReader reader(files);
  const TrainedModel trained(config, options);
  TranslateOptions wanted = options_to_translate(config, trained.usage());
  wanted.wants_alignments = config.score.alignments != AlignmentFormat::kNone;
  const Vocabulary& vocabulary = trained.model.description().pipeline.target.vocabulary();
  OutputFile output("--output_file", output_file, {files.source, files.target}, config, trained.checkpoint);
  NoticeLog notices(trained.usage(), "infer.", files.source);
  notices.warn_of_input(trained.model.input_check().check_prefixes(wanted.prefixes));
  for (auto pairs = read_pairs(reader, files); !pairs.empty(); pairs = read_pairs(reader, files)) {
    const std::vector<ScoredPair> scores = trained.model.score(pairs, wanted, {config.score.batch, log_split});
    std::string text;
    for (size_t i = 0; i < pairs.size(); ++i) {
      notices.warn_of_input(scores[i].notices, pairs[i].line);
      notices.collect(scores[i].notices, pairs[i].line);
      text += format_score(scores[i], pairs[i].target, config.score, vocabulary);
    }
    output.write(text);
  }
  output.finish();
  notices.warn_of_results(wanted, reader.pairs_read());
}

Command score_command() {
  const auto prepare = [](Arguments& given) -> Action {
    given.require("features_file");
    given.require("predictions_file");
    return [given] {
      const Config config = load_config_of_model(given.sources, given.run);
      const ValidationFiles set =
          config.data.validation_files("", given.path("features_file"), given.paths("predictions_file"));
      run_score(config, given.run, set.files, given.path("output_file", "-"));
      return 0;
    };
  };
  return {"score",
          "Give the model's loss on each of some translations",
          "--config my.yml score --features_file test.en --predictions_file test.de",
          {option::text("features_file", "FILE", "Source sentences, one a line"),
           option::text("predictions_file", "FILE", "Their translations"),
           option::text("output_file", "FILE", "Where the scores go (default: standard output)"), option::ensemble()},
          prepare};
}

}  // namespace nmt
