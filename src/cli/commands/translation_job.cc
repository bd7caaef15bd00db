#include "cli/commands/translation_job.h"

#include "base/log.h"
#include "base/stop_signal.h"
#include "base/units.h"
#include "eval/client_files.h"

namespace nmt {

TranslationJob::TranslationJob(const Config& config, const RunOptions& options, const Path& features_file)
    : trained_(config, options),
      options_(options_to_translate(config, trained_.usage())),
      batch_(trained_.batch_for(config.infer, options_)),
      notices_(trained_.usage(), "infer.", features_file) {
  const PairFormat format = format_of(features_file);
  options_.wants_alignments = config.infer.alignments != AlignmentFormat::kNone;
  options_.wants_assessments = config.infer.writes_jsonl || format == PairFormat::kXliff || format == PairFormat::kPo;
}

void TranslationJob::follow_client(const InferConfig& files, const ReadOptions& reading,
                                   const TranslateOptions& options) {
  client_ = load_client_words(files, reading, trained_.model.description(), options);
  stopwatch_ = {};
}

size_t TranslationJob::lines_in_a_block() const {
  constexpr int64_t kTokensInALine = 16;
  constexpr int64_t kBatchesInABlock = 8;
  return std::clamp<int64_t>(kBatchesInABlock * batch_.size / (batch_.unit == BatchUnit::kTokens ? kTokensInALine : 1),
                             1024, 16'384);
}

std::vector<TranslatedLine> TranslationJob::translate(std::span<const Example> lines, const TranslateOptions& options,
                                                      const ClientWords& client) {
  notices_.warn_of_input(lines_ == 0 ? trained_.model.input_check().check_prefixes(options.prefixes) : Notices());
  int64_t shown = 0;
  const auto on_progress = [&](double share) {
    if (StopSignal::received() != 0) throw Stopped();
    const int64_t done = std::max<int64_t>(shown, std::llround(share * static_cast<double>(lines.size())));
    if (progress_) progress_->advance(done - std::exchange(shown, done), /*is_slow=*/true);
  };
  std::vector<TranslatedLine> results =
      trained_.model.translate(lines, options, {batch_, log_split, on_progress}, client);
  if (progress_) progress_->advance(std::ssize(lines) - shown);
  for (size_t i = 0; i < lines.size(); ++i) {
    notices_.warn_of_input(results[i].notices, lines[i].line);
    notices_.collect(results[i].notices, lines[i].line);
    exact_matches_ += results[i].exact_matches;
    close_matches_ += results[i].close_matches;
  }
  lines_ += std::ssize(lines);
  return results;
}

void TranslationJob::report(bool with_time) {
  progress_.reset();
  notices_.warn_of_results(options_, lines_);
  if (client_.memory)
    log::info("Matches:     {} exact and {} close", format_count(exact_matches_), format_count(close_matches_));
  if (with_time) {
    log::info("Translated {} lines in {}: {:.1f} lines a second.", format_count(lines_),
              format_seconds(stopwatch_.seconds()), static_cast<double>(lines_) / stopwatch_.seconds());
  }
}

}  // namespace nmt
