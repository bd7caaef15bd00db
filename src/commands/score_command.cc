#include <fmt/ranges.h>

#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "commands/commands.h"
#include "commands/trained_model.h"
#include "decode/translator.h"
#include "text/pair_reader.h"

namespace nmt {
namespace {

constexpr size_t kPairsScoredTogether = 1024;

class PairScorer {
 public:
  PairScorer(const Config& config, const TrainedModel& trained)
      : config_(config.score), prefixes_(config.infer.prefixes), trained_(trained) {}

  // One line for each pair.
  std::string score(const std::vector<TextPair>& pairs) {
    const Batch batch = encode(pairs);
    std::string lines;
    const auto score_piece = [&](IndexRange range) {
      const Batch piece = batch.slice(range);
      const std::vector<float> losses = trained_.model.token_losses(piece);
      for (int64_t i = 0; i < piece.size(); ++i)
        lines += format_line(pairs[range.begin + i].target,
                             std::span(losses).subspan(piece.target.offsets[i], piece.target.length(i)));
    };
    if (const auto failed = run_piecewise(batch.costs(config_.batch.unit), config_.batch.size, score_piece, log_split))
      throw RunError("out of memory while scoring line {} alone. Free some memory, or split the line.",
                     lines_done_ + *failed + 1);
    lines_done_ += batch.size();
    return lines;
  }

  int64_t cut_sides() const { return cut_sides_; }

 private:
  TokenIds cut(TokenIds ids) {
    if (std::ssize(ids) <= Translator::kMaxSourceTokens) return ids;
    ++cut_sides_;
    ids.resize(Translator::kMaxSourceTokens);
    return ids;
  }

  Batch encode(const std::vector<TextPair>& pairs) {
    const TextCodec& codec = trained_.description.codec;
    Batch batch;
    for (const TextPair& pair : pairs) {
      TokenIds source = cut(
          codec.encode_source(std::string_view(pair.source).substr(0, Translator::kMaxSourceBytes), prefixes_.source));
      if (source.empty()) source.push_back(kEndId);  // Attention needs something to look at.
      batch.add(
          batch.size(), source,
          cut(with_prefix(codec.target, prefixes_.target,
                          codec.target.encode(std::string_view(pair.target).substr(0, Translator::kMaxSourceBytes)))));
    }
    return batch;
  }

  // As in OpenNMT-tf, the end token counts in the sum, and is left out of the list.
  std::string format_line(const std::string& text, std::span<const float> losses) const {
    const std::string line = fmt::format("{:f} ||| {}", std::accumulate(losses.begin(), losses.end(), 0.0), text);
    return config_.with_token_level
               ? fmt::format("{} ||| {:f}\n", line, fmt::join(losses.first(losses.size() - 1), " "))
               : line + "\n";
  }

  const ScoreConfig& config_;
  const Prefixes& prefixes_;
  const TrainedModel& trained_;
  int64_t lines_done_ = 0;
  int64_t cut_sides_ = 0;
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
  refuse_overwriting("--output_file", output_file, {files.source, files.target}, config.data);
  if (is_regular_file(files.source) &&
      is_regular_file(files.file_of_targets())) {  // Unequal files fail before any output.
    for (PairReader reader(files); !read_pairs(reader, files).empty();) {
    }
  }
  PairReader reader(files);
  const TrainedModel trained(config, options);
  PairScorer scorer(config, trained);
  File output(output_file, File::Mode::kWrite);
  for (auto pairs = read_pairs(reader, files); !pairs.empty(); pairs = read_pairs(reader, files))
    output.write(scorer.score(pairs));
  if (scorer.cut_sides() > 0)
    log::warning("{} sentence(s) were scored on their first {} tokens. Split them.", scorer.cut_sides(),
                 Translator::kMaxSourceTokens);
}

}  // namespace nmt
