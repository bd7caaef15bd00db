#include "data/training_corpus.h"

#include <fmt/ranges.h>

#include <future>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "text/line_reader.h"

namespace nmt {
namespace {

constexpr size_t kLinesPerBlock = 16384;
constexpr double kInvalidShareToRefuse = 0.01;
constexpr double kLongShareToWarn = 0.02;
constexpr double kUnknownShareToWarn = 0.1;
constexpr int64_t kLengthToWarn = 1000;

struct Line {
  std::string text;
  TokenIds ids;
  bool valid = true;
};

using LinePair = std::pair<Line, Line>;

void tokenize(std::vector<LinePair>& block, const TextCodec& codec, size_t threads) {
  std::vector<std::future<void>> workers;
  workers.reserve(threads);
  for (size_t worker = 0; worker < threads; ++worker) {
    workers.push_back(std::async(std::launch::async, [&, worker] {
      for (size_t i = block.size() * worker / threads; i < block.size() * (worker + 1) / threads; ++i) {
        auto& [source, target] = block[i];
        source.valid = utf8::is_valid(source.text);
        target.valid = utf8::is_valid(target.text);
        source.ids = codec.encode_source(source.text);
        target.ids = codec.target.encode(target.text);
      }
    }));
  }
  for (auto& worker : workers) worker.get();
}

void keep_or_drop(const LinePair& pair, const TrainConfig& train, SequenceControls marks, TrainingCorpus& corpus) {
  const auto& [source, target] = pair;
  const int64_t source_words = std::ssize(source.ids) - (marks.start ? 1 : 0) - (marks.end ? 1 : 0);
  if (!source.valid || !target.valid) {
    ++corpus.dropped.invalid_utf8;
  } else if (source.ids.empty() || target.ids.empty()) {
    ++corpus.dropped.empty;
  } else if (source_words > train.maximum_features_length.value_or(INT64_MAX)) {
    ++corpus.dropped.long_source;
  } else if (std::ssize(target.ids) > train.maximum_labels_length.value_or(INT64_MAX)) {
    ++corpus.dropped.long_target;
  } else {
    corpus.pairs.add(source.ids, target.ids);
  }
}

std::string describe(const DroppedPairs& dropped) {
  std::vector<std::string> reasons;
  for (const auto& [count, reason] :
       {std::pair{dropped.empty, "with an empty side"}, std::pair{dropped.invalid_utf8, "not UTF-8"},
        std::pair{dropped.long_source, "over train.maximum_features_length"},
        std::pair{dropped.long_target, "over train.maximum_labels_length"}}) {
    if (count > 0) reasons.push_back(fmt::format("{} {}", format_count(count), reason));
  }
  return reasons.empty() ? "none" : fmt::format("{}", fmt::join(reasons, ", "));
}

void report_side(std::string_view name, const Corpus& corpus, TokenSpan (Corpus::*side)(int64_t) const,
                 const Vocabulary& vocabulary) {
  double tokens = 0;
  double unknown = 0;
  int64_t longest = 0;
  for (int64_t pair = 0; pair < corpus.size(); ++pair) {
    const TokenSpan ids = (corpus.*side)(pair);
    tokens += static_cast<double>(ids.size());
    unknown += static_cast<double>(std::ranges::count(ids, vocabulary.unknown_id()));
    longest = std::max<int64_t>(longest, std::ssize(ids));
  }
  log::info("{}:      {:.1f} tokens a line, {} at most; vocabulary of {}; {:.2f}% unknown", name,
            tokens / static_cast<double>(corpus.size()), longest, format_count(vocabulary.size()),
            100 * unknown / tokens);
  if (unknown > kUnknownShareToWarn * tokens) {
    log::warning("many tokens are unknown. Check that the text is tokenized in the same way as its vocabulary.");
  }
}

void report(const TrainingCorpus& corpus, const TextCodec& codec, int64_t lines) {
  log::info("Corpus:      {} pairs; dropped: {}", format_count(corpus.pairs.size()), describe(corpus.dropped));
  report_side("Source", corpus.pairs, &Corpus::source, codec.source.vocabulary());
  report_side("Target", corpus.pairs, &Corpus::target, codec.target.vocabulary());
  const double long_share =
      static_cast<double>(corpus.dropped.long_source + corpus.dropped.long_target) / static_cast<double>(lines);
  if (long_share > kLongShareToWarn) {
    log::warning(
        "{:.1f}% of the pairs are too long. To keep them, raise train.maximum_features_length and "
        "train.maximum_labels_length.",
        100 * long_share);
  }
  if (corpus.pairs.longest().cost() > kLengthToWarn) {
    log::warning(
        "some lines are very long, which costs time and memory. To drop them, set "
        "train.maximum_features_length and train.maximum_labels_length.");
  }
}

int64_t count_training_lines(const Path& file, std::string_view key) {
  if (file.empty()) throw UserError("data.{} is missing. Set it to a text file with one sentence a line.", key);
  if (file == "-" || is_fifo(file))
    throw UserError("data.{} is read more than once, so it can't be a pipe. Save it to a file.", key);
  try {
    return count_lines(file);
  } catch (const UserError& error) {
    throw UserError("data.{}: {}", key, error.what());
  }
}

}  // namespace

void check_training_files(const DataConfig& data) {
  const int64_t source_lines = count_training_lines(data.train_features_file, "train_features_file");
  const int64_t target_lines = count_training_lines(data.train_labels_file, "train_labels_file");
  require_parallel(data.train_features_file, source_lines, data.train_labels_file, target_lines);
}

TrainingCorpus load_training_corpus(const Config& config, const TextCodec& codec, int threads) {
  const DataConfig& data = config.data;
  LineReader sources(data.train_features_file);
  LineReader targets(data.train_labels_file);
  TrainingCorpus corpus;
  std::string first_invalid;
  int64_t lines = 0;
  for (bool more = true; more;) {
    std::vector<LinePair> block;
    while (more && block.size() < kLinesPerBlock) {
      LinePair pair;
      more = sources.next(pair.first.text) && targets.next(pair.second.text);
      if (more) block.push_back(std::move(pair));
    }
    tokenize(block, codec, threads);
    for (const LinePair& pair : block) {
      ++lines;
      keep_or_drop(pair, config.train, codec.source_controls, corpus);
      if (corpus.dropped.invalid_utf8 > 0 && first_invalid.empty()) {
        first_invalid = fmt::format(
            "'{}', line {}", (pair.first.valid ? data.train_labels_file : data.train_features_file).string(), lines);
      }
    }
  }
  if (static_cast<double>(corpus.dropped.invalid_utf8) > kInvalidShareToRefuse * static_cast<double>(lines)) {
    throw UserError("{}: not UTF-8, like {} lines in all. Save the file as UTF-8.", first_invalid,
                    format_count(corpus.dropped.invalid_utf8));
  }
  if (corpus.pairs.size() == 0) {
    throw UserError("no training pair is left of '{}' and '{}'; dropped: {}. Check the files and the length limits.",
                    data.train_features_file.string(), data.train_labels_file.string(), describe(corpus.dropped));
  }
  report(corpus, codec, lines);
  return corpus;
}

}  // namespace nmt
