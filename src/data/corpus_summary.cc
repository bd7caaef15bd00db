#include "data/corpus_summary.h"

#include <fmt/ranges.h>

#include <numeric>

#include "base/log.h"
#include "base/shell_quote.h"
#include "base/units.h"

namespace nmt {
namespace {

constexpr double kLongShareToWarn = 0.02;
constexpr double kUnknownShareToWarn = 0.1;
constexpr double kCopiedShareToWarn = 0.01;
constexpr double kSuspectShareToWarn = 0.05;
constexpr int64_t kLengthToWarn = 1000;

constexpr std::array<const char*, kDropReasons> kReasonTexts = {"not UTF-8",
                                                                "without exactly two columns",
                                                                "over the limit of 256 KiB or 8,192 tokens for a line",
                                                                "with an empty side",
                                                                "over train.maximum_features_length",
                                                                "over train.maximum_labels_length",
                                                                "untranslated (copies)",
                                                                "over data.filters.max_length_ratio",
                                                                "in the validation set",
                                                                "duplicates"};

void report_side(std::string_view name, TokenCounts tokens, int64_t pairs, int64_t longest,
                 const Vocabulary& vocabulary) {
  log::info("{}:      {:.1f} tokens a line, {} at most; vocabulary of {}; {:.2f}% unknown", name,
            ratio(tokens.all, pairs), longest, format_count(vocabulary.size()),
            100 * ratio(tokens.unknown, tokens.all));
  if (ratio(tokens.unknown, tokens.all) > kUnknownShareToWarn)
    log::warning("many tokens are unknown. Check that the text is tokenized in the same way as its vocabulary.");
}

void warn_of_lengths(const CorpusSummary& summary) {
  const auto& dropped = summary.dropped;
  const double long_share = ratio(dropped[kLongSource] + dropped[kLongTarget],
                                  std::accumulate(dropped.begin(), dropped.end(), summary.size()));
  if (long_share > kLongShareToWarn) {
    log::warning(
        "{:.1f}% of the pairs are too long. To keep them, raise train.maximum_features_length and "
        "train.maximum_labels_length.",
        100 * long_share);
  }
  if (summary.longest.cost() > kLengthToWarn) {
    log::warning(
        "some lines are very long, which costs time and memory. To drop them, set "
        "train.maximum_features_length and train.maximum_labels_length.");
  }
}

void report_overlap(const CorpusSummary& summary, const FilterConfig& filters, TextRules rules) {
  if (summary.validation_lines == 0) return;
  log::info("Validation:  {} lines, of which {} also occur in training, and {} more with another translation",
            format_count(summary.validation_lines), format_count(summary.validation_pairs_kept),
            format_count(summary.validation_sources_kept - summary.validation_pairs_kept));
  if (summary.validation_sources_kept * 100 <= summary.validation_lines) return;
  const bool is_most_of_corpus = !filters.validation_pairs && rules != TextRules::kFormat2;
  log::warning("validation pairs that are trained on make the scores look better than they are. {}",
               is_most_of_corpus ? "They are kept, since they are most of a corpus. Validate on other text."
                                 : "To drop them from training, set data.filters.validation_pairs: true.");
}

std::string command_to_clean(const ParallelFiles& files, size_t part) {
  std::vector<std::string> words = {"nmt-train", "clean", files.source};
  if (!files.is_one_file()) words.push_back(files.target);
  const ReadOptions& reading = files.reading;
  for (const auto& [option, value] : {std::pair{"--source_language", reading.source_language},
                                      {"--target_language", reading.target_language},
                                      {"--source_column", reading.source_column},
                                      {"--target_column", reading.target_column}}) {
    if (!value.empty()) words.insert(words.end(), {option, value});
  }
  words.insert(words.end(), {"--output_dir", part == 0 ? "cleaned" : fmt::format("cleaned-{}", part + 1)});
  return shell_command(words);
}

void report_noise(const CorpusSummary& summary, const std::vector<ParallelFiles>& corpora) {
  for (const auto& [part, first_line, last_line] : summary.misalignments) {
    const ParallelFiles& files = corpora[part];
    log::warning(
        "the two sides may be misaligned: from about {0} {1} to {0} {2}, the length of a line in '{3}' says nothing of "
        "that of its translation in '{4}'. Look there for a line that was added, lost or split. This mends what it "
        "can:\n{5}",
        files.name_of_a_row(), format_count(first_line), format_count(last_line), files.source.string(),
        files.file_of_targets().string(), command_to_clean(files, part));
  }
  for (size_t part = 0; part < summary.suspects.size(); ++part) {
    const auto [sampled, copies, others] = summary.suspects[part];
    const std::string found = fmt::format("of {} checked in '{}', {} are untranslated copies, and {} more look wrong",
                                          count_of(sampled, "pair"), corpora[part].source.string(),
                                          format_count(copies), format_count(others));
    if (ratio(copies, sampled) > kCopiedShareToWarn || ratio(copies + others, sampled) > kSuspectShareToWarn) {
      log::warning("{}. A model learns such faults. To leave them out, train on the files that this writes:\n{}", found,
                   command_to_clean(corpora[part], part));
    } else if (copies + others > 0) {
      log::info("Noise:       {}", found);
    }
  }
}

}  // namespace

int64_t CorpusSummary::size() const { return std::accumulate(part_sizes.begin(), part_sizes.end(), int64_t{0}); }

std::string CorpusSummary::describe_dropped() const {
  std::vector<std::string> reasons;
  for (size_t reason = 0; reason < kDropReasons; ++reason) {
    if (dropped[reason] > 0)
      reasons.push_back(fmt::format("{} {}", format_count(dropped[reason]), kReasonTexts[reason]));
  }
  return reasons.empty() ? "none" : fmt::format("{}", fmt::join(reasons, ", "));
}

void report_corpus(const CorpusSummary& summary, const DataConfig& data, const TextPipeline& pipeline) {
  log::info("Corpus:      {} pairs; dropped: {}", format_count(summary.size()), summary.describe_dropped());
  const std::vector<double> weights = data.weights_for(summary.part_sizes);
  for (size_t part = 0; part < summary.part_sizes.size() && summary.part_sizes.size() > 1; ++part) {
    const double share = weights.empty() ? ratio(summary.part_sizes[part], summary.size())
                                         : weights[part] / std::accumulate(weights.begin(), weights.end(), 0.0);
    log::info("             {} from '{}', for {:.1f}% of training", format_count(summary.part_sizes[part]),
              data.train_files[part].source.string(), 100 * share);
  }
  report_side("Source", summary.source, summary.size(), summary.longest.source, pipeline.source.vocabulary());
  report_side("Target", summary.target, summary.size(), summary.longest.target - 1, pipeline.target.vocabulary());
  report_overlap(summary, data.filters, pipeline.rules);
  warn_of_lengths(summary);
  report_noise(summary, data.train_files);
}

}  // namespace nmt
