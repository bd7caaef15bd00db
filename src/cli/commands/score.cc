#include <fmt/ranges.h>

#include <numeric>

#include "base/error.h"
#include "base/line_numbers.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/commands/trained_model.h"
#include "decode/oom_retry.h"
#include "io/pair_reader.h"
#include "model/alignments.h"
#include "model/losses.h"
#include "translate/input_check.h"
#include "translate/line_alignment.h"

namespace nmt {
namespace {

constexpr size_t kPairsScoredTogether = 1024;

class PairScorer {
 public:
  PairScorer(const Config& config, const TrainedModel& trained, const Path& sources)
      : config_(config.score),
        prefixes_(options_to_translate(config, trained.description.usage).prefixes),
        trained_(trained),
        check_(trained.description.pipeline, trained.description.usage, prefixes_, "infer.", sources) {}

  // One line for each pair.
  std::string score(const std::vector<TextPair>& pairs) {
    const Batch batch = encode(pairs);
    std::string lines;
    const auto score_part = [&](IndexRange range) {
      const Batch part = batch.slice(range);
      const std::vector<float> losses = token_losses(trained_.models, part);
      const std::vector<Alignment> alignments = config_.alignments == AlignmentFormat::kNone
                                                    ? std::vector<Alignment>(part.size())
                                                    : align(trained_.models, part);
      for (int64_t i = 0; i < part.size(); ++i) {
        const auto of_line = [&](const auto& all) {
          return std::span(all).subspan(part.target.offsets[i], part.target.length(i));
        };
        const TextPair& pair = pairs[range.begin + i];
        lines += format_line(pair.target, of_line(part.labels), of_line(losses)) +
                 format_alignment(pair, alignments[i]) + "\n";
      }
    };
    if (const auto failed =
            run_in_micro_batches(batch.costs(config_.batch.unit), config_.batch.size, score_part, log_split))
      throw RunError("out of memory while scoring line {} alone. Free some memory, or split the line.",
                     lines_done_ + *failed + 1);
    lines_done_ += batch.size();
    return lines;
  }

  void report_cut_lines() const {
    if (cut_sides_ > 0)
      log::warning("only the first {} tokens were scored in {}: {}. Split such lines.", TextPipeline::kMostInputTokens,
                   count_of(cut_sides_, "sentence"), cut_lines_.list());
  }

 private:
  Batch encode(const std::vector<TextPair>& pairs) {
    const TextPipeline& pipeline = trained_.description.pipeline;
    Batch batch;
    for (const TextPair& pair : pairs) {
      check_.check_source(pair.source, lines_done_ + batch.size() + 1);
      const auto [source, target, masked] = pipeline.encode(pair, prefixes_, Purpose::kInference);
      const int cuts = int{source.is_cut} + int{target.is_cut};
      cut_sides_ += cuts;
      if (cuts > 0) cut_lines_.add(lines_done_ + batch.size() + 1);
      batch.add(batch.size(), source.ids, target.ids);
    }
    return batch;
  }

  // `labels` and `losses` have the prefix's tokens, and the end token.
  std::string format_line(const std::string& text, TokenSpan labels, std::span<const float> losses) const {
    const double sum = std::accumulate(losses.begin(), losses.end(), 0.0);
    if (!std::isfinite(sum)) throw not_a_number("a score");
    if (!config_.with_token_level) return fmt::format("{:f} ||| {}", sum, text);
    std::vector<std::string_view> tokens;
    for (const TokenId id : labels) tokens.emplace_back(trained_.description.pipeline.target.vocabulary().tokens()[id]);
    return fmt::format("{:f} ||| {} ||| {:f}", sum, fmt::join(tokens, " "), fmt::join(losses, " "));
  }

  std::string format_alignment(const TextPair& pair, const Alignment& whole) const {
    if (whole.empty()) return "";
    const EncodedPair encoded = trained_.description.pipeline.encode(pair, prefixes_, Purpose::kInference);
    return alignment_field(between_texts(whole, encoded.source, encoded.target.line_begin), config_.alignments);
  }

  const ScoreConfig& config_;
  Prefixes prefixes_;
  const TrainedModel& trained_;
  InputCheck check_;
  int64_t lines_done_ = 0;
  int64_t cut_sides_ = 0;
  LineNumbers cut_lines_;
};

std::vector<TextPair> read_pairs(PairReader& reader, const ParallelFiles& files) {
  std::vector<TextPair> pairs;
  for (TextPair pair; pairs.size() < kPairsScoredTogether && reader.next(pair); pairs.push_back(pair)) {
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
  PairScorer scorer(config, trained, files.source);
  OutputFile output("--output_file", output_file, {files.source, files.target}, config, trained.checkpoint);
  for (auto pairs = read_pairs(reader, files); !pairs.empty(); pairs = read_pairs(reader, files))
    output.write(scorer.score(pairs));
  scorer.report_cut_lines();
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
