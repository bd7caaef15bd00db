// LoadedModel::translate(): lines become sentences, those are searched in batches, and the results become lines again.

#include <algorithm>

#include "base/error.h"
#include "decode/search.h"
#include "text/line_encoder.h"
#include "translate/constraints.h"
#include "translate/loaded_model.h"

namespace nmt {
namespace {

struct SentenceInWork {
  const Sentence* sentence;
  int64_t line;
  uint64_t sampling_key;
  std::vector<Hypothesis> hypotheses;  // A blank sentence keeps empty ones.

  const TokenIds& ids() const { return sentence->encoded.ids; }
};

// The work of one call.
class Translator {
 public:
  Translator(const Ensemble& models, const ModelDescription& model, const TranslateOptions& options,
             const Shortlist* shortlist)
      : models_(models),
        shortlist_(shortlist),
        pipeline_(model.pipeline),
        options_(options),
        longest_trained_(model.usage.longest_source),
        encoder_(pipeline_, options, longest_trained_),
        target_prefix_(pipeline_.encode_prefix(Side::kTarget, options.prefixes.target)) {}

  void add(const Example& line) {
    const uint64_t key = derive_key(options_.seed, line.line - 1);
    for (uint64_t i = 0; const Sentence& sentence : lines_.emplace_back(encoder_.encode(line.source)).sentences) {
      sentences_.push_back({&sentence, line.line, i == 0 ? key : derive_key(key, i),
                            std::vector<Hypothesis>(options_.translations_wanted())});
      ++i;
    }
  }

  void decode(const Batching& batching) {
    std::vector<SentenceInWork*> order;  // Those that aren't blank: by length, so that a batch ends together.
    for (SentenceInWork& each : sentences_) {
      if (!each.ids().empty()) order.push_back(&each);
    }
    std::ranges::stable_sort(order, {}, [](const SentenceInWork* each) { return each->ids().size(); });
    std::vector<int64_t> costs;
    costs.reserve(order.size());
    for (const SentenceInWork* each : order)
      costs.push_back(cost_in(batching.limit.unit, {std::ssize(each->ids()), 0}));
    const auto decode_part = [&](IndexRange part) {
      decode_together(std::span(order).subspan(part.begin, part.size()));
    };
    if (const auto failed = run_in_micro_batches(costs, batching.limit.size, decode_part, batching.on_split)) {
      throw RunError(
          "out of memory while translating line {} alone ({} tokens, beam {}). Free some memory or raise "
          "train.memory_limit; or lower params.beam_width, or split the line.",
          order[*failed]->line, order[*failed]->ids().size(), options_.beam_width);
    }
  }

  // `results` has one for each line.
  void restore(std::span<TranslatedLine> results) const {
    std::span<const SentenceInWork> rest = sentences_;
    for (size_t i = 0; i < lines_.size(); ++i) {
      const std::span own = rest.first(lines_[i].sentences.size());
      rest = rest.subspan(own.size());
      if (lines_[i].is_halved) results[i].notices.push_back({Notice::Kind::kHalved});
      for (int64_t rank = 0; rank < options_.translations_wanted(); ++rank) {
        Notices of_others;
        results[i].best.push_back(restore_line(lines_[i].split, own, rank, rank == 0 ? results[i].notices : of_others));
      }
    }
  }

 private:
  void decode_together(std::span<SentenceInWork*> batch) const {
    PackedSentences source;
    std::vector<uint64_t> keys;
    for (const SentenceInWork* each : batch) {
      source.add(each->ids());
      keys.push_back(each->sampling_key);
    }
    // A published model has learnt to write the unknown token for the characters that it lacks.
    SearchRules rules{target_prefix_, /*bans_unknown=*/pipeline_.has_subwords() && !options_.replace_unknown_target};
    for (size_t i = 0; shortlist_ != nullptr && i < batch.size(); ++i)
      rules.shortlists.add(shortlist_->tokens_for(batch[i]->ids()));
    if (pipeline_.masker.is_on())
      rules.constrain = [&](ExtendFunction extend) {
        return keeping_placeholders(std::move(extend), pipeline_, source);
      };
    auto results = decode_batch(models_, source, options_, keys, rules);
    for (size_t i = 0; i < batch.size(); ++i) batch[i]->hypotheses = std::move(results[i]);
  }

  Translation restore_line(const SplitLine& split, std::span<const SentenceInWork> sentences, int64_t rank,
                           Notices& notices) const {
    Translation line;
    std::vector<std::string> parts;
    for (const SentenceInWork& each : sentences) {
      const Hypothesis& hypothesis = each.hypotheses[rank];
      const EncodedLine& source = each.sentence->encoded;
      LineAlignment attention;
      if (options_.replace_unknown_target) attention.add(hypothesis.alignment, source, target_prefix_.size());
      auto [text, is_in_doubt] = encoder_.restore(*each.sentence, hypothesis.tokens, attention.strongest());
      parts.push_back(std::move(text));
      line.log_probability += hypothesis.log_probability;
      if (options_.wants_alignments) line.alignment.add(hypothesis.alignment, source, target_prefix_.size());
      if (longest_trained_ > 0 && std::ssize(source.ids) > longest_familiar(longest_trained_))
        notices.push_back({Notice::Kind::kUnfamiliarLength});
      if (is_in_doubt) notices.push_back({Notice::Kind::kLostCharacters});
      if (hypothesis.cut_short) notices.push_back({Notice::Kind::kCutTranslation});
    }
    line.text = split.join(parts);
    return line;
  }

  const Ensemble& models_;
  const Shortlist* shortlist_;  // Optional.
  const TextPipeline& pipeline_;
  const TranslateOptions& options_;
  int64_t longest_trained_;
  LineEncoder encoder_;
  TokenIds target_prefix_;
  std::deque<SourceLine> lines_;
  std::vector<SentenceInWork> sentences_;  // Of all the lines, in order.
};

}  // namespace

std::vector<TranslatedLine> LoadedModel::translate(std::span<const Example> lines, const TranslateOptions& options,
                                                   const Batching& batching) const {
  Translator translator(models_, description_, options, options.shortlist && shortlist_ ? &*shortlist_ : nullptr);
  std::vector<TranslatedLine> results;
  for (const Example& line : lines) {
    translator.add(line);
    results.push_back({{}, input_check_.check_source(line.source, options.prefixes.source)});
  }
  translator.decode(batching);
  translator.restore(results);
  return results;
}

}  // namespace nmt
