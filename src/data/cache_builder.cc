#include "data/cache_builder.h"

#include <fmt/ranges.h>

#include <deque>
#include <future>

#include "base/log.h"
#include "base/progress_bar.h"
#include "base/random.h"
#include "base/units.h"
#include "clean/summary.h"
#include "clean/survey.h"
#include "data/pair_filter.h"
#include "data/training_files.h"
#include "text/pipeline_files.h"

namespace nmt {
namespace {

constexpr size_t kLinesPerBlock = 2048;
constexpr size_t kPairsSurveyed = 10'000;
constexpr size_t kFewestSurveyedInAPart = 3000;
constexpr size_t kBytesPerBlock = size_t{1} << 20U;

// A run without evaluation needs no validation set, so there it may be missing, or a pipe that no one writes to.
ValidationSet validation_to_compare(const DataConfig& data, std::span<const ValidationSet> loaded) {
  const auto has_pipe = [](const ValidationFiles& set) {
    return is_pipe(set.files.source) || is_pipe(set.files.target) || std::ranges::any_of(set.more_references, is_pipe);
  };
  const bool is_needed = data.filters.validation_pairs.value_or(false);
  if (loaded.empty() && !is_needed && std::ranges::any_of(data.eval_sets, has_pipe)) return {};
  try {
    ValidationSet all;
    const auto own = loaded.empty() ? load_validation_sets(data) : std::vector<ValidationSet>();
    for (const ValidationSet& set : loaded.empty() ? std::span(own) : loaded) {
      all.sources.insert(all.sources.end(), set.sources.begin(), set.sources.end());
      all.references.insert(all.references.end(), set.references.begin(), set.references.end());
      std::ranges::copy(set.more_references, std::back_inserter(all.more_references));
    }
    return all;
  } catch (const UserError& error) {
    if (is_needed) throw UserError("data.filters.validation_pairs needs the validation set: {}", error.what());
    return {};
  }
}

bool drops_held_out_text(const DataConfig& data, const TextPipeline& pipeline) {
  return data.filters.validation_pairs.value_or(pipeline.rules != TextRules::kFormat2);
}

// The cache of such a run is found by this key, and holds its pairs as the readers of its day gave them.
uint64_t key_in_format_2(const DataConfig& data, const TextPipeline& pipeline) {
  const FilterConfig& filters = data.filters;
  uint64_t key = hash_bytes(
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", 2, data.protected_tokens, stamp_training_files(data),
                  !pipeline.source.spells_tags_out(), pipeline.prefix_tokens, pipeline.protected_tokens,
                  data.maximum_features_length.value_or(0), data.maximum_labels_length.value_or(0), filters.duplicates,
                  filters.copies, filters.validation_pairs.value_or(false), filters.max_length_ratio.value_or(0),
                  pipeline.source_controls.start, pipeline.source_controls.end));
  for (const std::string& pattern : pipeline.masker.patterns()) key = hash_bytes(pattern, key);
  for (const Tokenizer* tokenizer : {&pipeline.source, &pipeline.target}) {
    key = hash_bytes(tokenizer->subword_model(), key);
    if (const PublishedRules* rules = tokenizer->rules())
      key = hash_bytes(fmt::format("{} {}", rules->added_tokens, rules->uses_tokenizers), key);
    for (const std::string& token : tokenizer->vocabulary().tokens()) key = hash_bytes(token, key);
  }
  return key;
}

uint64_t cache_key(const DataConfig& data, const TextPipeline& pipeline) {
  if (pipeline.rules == TextRules::kFormat2) return key_in_format_2(data, pipeline);
  const auto& [duplicates, copies, validation_pairs, max_length_ratio] = data.filters;  // A new one can't be forgotten.
  return hash_bytes(
      fmt::format("{} {} {} {} {} {} {} {}", stamp_training_files(data), data.protected_tokens,
                  data.maximum_features_length.value_or(0), data.maximum_labels_length.value_or(0), duplicates, copies,
                  validation_pairs ? fmt::to_string(*validation_pairs) : "by default", max_length_ratio.value_or(0)),
      fingerprint_of(pipeline));
}

CacheIdentity identity_of(const DataConfig& data, const TextPipeline& pipeline) {
  return {cache_key(data, pipeline), data.train_files.size(), pipeline.vocabulary().source,
          pipeline.vocabulary().target};
}

[[noreturn]] void refuse_changing_files() {
  throw UserError("the training files changed while they were being read. Run again when they are complete.");
}

class CacheBuilder {
 public:
  CacheBuilder(const DataConfig& data, const FilterConfig& filters, const Path& folder, const TextPipeline& pipeline,
               const ValidationSet& validation, const CacheIdentity& identity, int64_t lines)
      : data_(data),
        pipeline_(pipeline),
        lines_left_(lines),
        writer_(folder, identity),
        overlap_(validation, pipeline),
        filter_(filters, overlap_, lines, folder / "seen.bin"),
        progress_("Tokenizing", lines) {}

  // Blocks are tokenized side by side but taken in order, so the result doesn't depend on the threads.
  void add_part(const ParallelFiles& files, size_t threads) {
    const size_t sampled = std::max(kPairsSurveyed / data_.train_files.size(), kFewestSurveyedInAPart);
    NoiseSurvey survey(CleaningSummary::beside(files) ? 0 : sampled, data_.filters.copies);
    summary_.part_sizes.push_back(0);
    PairReader reader(files);
    std::deque<std::future<std::vector<Candidate>>> blocks;
    for (bool more = true; more || !blocks.empty();) {
      if (more && blocks.size() <= threads) {
        std::vector<TextPair> block;
        more = read_block(reader, block);
        for (const TextPair& pair : block) survey.add(pair);
        blocks.push_back(
            std::async(std::launch::async, &CacheBuilder::examine, this, std::move(block), files.prefixes));
        continue;
      }
      for (const Candidate& candidate : blocks.front().get()) keep_or_drop(candidate);
      blocks.pop_front();
    }
    if (const auto slip = survey.longest_slip(files, static_cast<int>(threads)))
      summary_.misalignments.push_back({summary_.suspects.size(), slip->begin + 1, slip->end});
    summary_.suspects.push_back(survey.count_suspects(static_cast<int>(threads)));
  }

  // Of all the text, or all of one corpus.
  bool is_mostly_held_out() const {
    const int64_t dropped = summary_.dropped[kValidationPair];
    return dropped > summary_.size() || (dropped > 0 && std::ranges::count(summary_.part_sizes, 0) > 0);
  }

  void finish() {
    if (const auto empty = std::ranges::find(summary_.part_sizes, 0); empty != summary_.part_sizes.end()) {
      const ParallelFiles& files = data_.train_files[empty - summary_.part_sizes.begin()];
      throw UserError(
          "no training pair is left of '{}' and '{}'; dropped: {}. Check the files and the length limits{}.",
          files.source.string(), files.file_of_targets().string(), summary_.describe_dropped(),
          summary_.dropped[kValidationPair] > 0 ? ", and validate on other text" : "");
    }
    overlap_.count_into(summary_);
    for (const std::string& token : pipeline_.protected_tokens) {
      if (!seen_sources_[pipeline_.source.vocabulary().id(token)] &&
          !seen_targets_[pipeline_.target.vocabulary().id(token)])
        summary_.unseen_tokens.push_back(token);
    }
    writer_.finish(summary_);
  }

 private:
  // False at the end.
  static bool read_block(PairReader& reader, std::vector<TextPair>& block) {
    for (size_t bytes = 0; block.size() < kLinesPerBlock && bytes < kBytesPerBlock;) {
      TextPair pair;
      if (!reader.next(pair)) return false;
      bytes += pair.source.size() + pair.target.size();
      block.push_back(std::move(pair));
    }
    return true;
  }

  std::vector<Candidate> examine(const std::vector<TextPair>& block, const Prefixes& prefixes) const {
    std::vector<Candidate> candidates;
    candidates.reserve(block.size());
    for (const TextPair& pair : block) candidates.push_back(examine_pair(pair, prefixes, data_, pipeline_));
    return candidates;
  }

  void keep_or_drop(const Candidate& candidate) {
    if (lines_left_-- == 0) refuse_changing_files();
    progress_.advance(1);
    if (const auto reason = filter_.reason_to_drop(candidate)) {
      ++summary_.dropped[*reason];
      if (reason == kValidationPair) writer_.add_validation_pair(candidate.hash);
      return;
    }
    const auto count = [](TokenCounts& counts, const TokenIds& ids, const Tokenizer& tokenizer) {
      counts.all += std::ssize(ids);
      counts.unknown += std::ranges::count(ids, tokenizer.vocabulary().unknown_id());
    };
    const TokenPair& pair = candidate.tokens;
    writer_.add(pair, candidate.hash);
    overlap_.add_training_pair(candidate.hash);
    for (const TokenId id : pair.source) seen_sources_[id] = true;
    for (const TokenId id : pair.target) seen_targets_[id] = true;
    ++summary_.part_sizes.back();
    count(summary_.source, pair.source, pipeline_.source);
    count(summary_.target, pair.target, pipeline_.target);
    summary_.longest = summary_.longest.covering(pair.shape());
    summary_.total_cost += pair.shape().cost();
  }

  const DataConfig& data_;
  const TextPipeline& pipeline_;
  int64_t lines_left_;
  CorpusSummary summary_;
  std::vector<bool> seen_sources_ = std::vector<bool>(pipeline_.source.vocabulary().size());  // By token.
  std::vector<bool> seen_targets_ = std::vector<bool>(pipeline_.target.vocabulary().size());
  CorpusCacheWriter writer_;
  ValidationOverlap overlap_;
  PairFilter filter_;
  ProgressBar progress_;
};

}  // namespace

std::unique_ptr<CorpusCache> prepare_cache(const DataConfig& data, const Path& model_dir, const TextPipeline& pipeline,
                                           int threads, std::span<const ValidationSet> loaded_sets,
                                           const std::function<int64_t()>& check_files) {
  const Path folder = model_dir / kCacheFolder;
  const ValidationSet validation = validation_to_compare(data, loaded_sets);
  const CacheIdentity identity = identity_of(data, pipeline);
  if (auto cache = CorpusCache::open(folder, identity);
      cache && (cache->summary().validation_set == validation.fingerprint() ||
                cache->compare_with(ValidationOverlap(validation, pipeline), drops_held_out_text(data, pipeline))))
    return cache;

  const int64_t lines = check_files ? check_files() : check_training_files(data);
  log::info("Tokenizing {} lines into '{}'{}", format_count(lines), folder.string(),
            exists(folder) ? " again: the files or the settings have changed, or that copy is incomplete" : "");
  FilterConfig filters = data.filters;
  // A set that is named as a corpus isn't held out at all: someone wants the model to learn it by heart.
  for (const bool drops : {drops_held_out_text(data, pipeline), false}) {
    filters.validation_pairs = drops;
    CacheBuilder builder(data, filters, folder, pipeline, validation, identity, lines);
    for (const ParallelFiles& files : data.train_files) builder.add_part(files, threads);
    if (identity_of(data, pipeline).key != identity.key) refuse_changing_files();
    if (!data.filters.validation_pairs && builder.is_mostly_held_out()) continue;
    builder.finish();
    break;
  }
  auto cache = CorpusCache::open(folder, identity);
  if (!cache) throw RunError("'{}' doesn't hold what was just written to it. Check the disk.", folder.string());
  return cache;
}

std::unique_ptr<CorpusCache> open_prepared_cache(const DataConfig& data, const Path& model_dir,
                                                 const TextPipeline& pipeline) {
  const Path folder = model_dir / kCacheFolder;
  if (auto cache = CorpusCache::open(folder, identity_of(data, pipeline))) return cache;
  throw UserError(
      "'{}' wasn't made from this worker's text and vocabulary. Give all workers the same files, in a shared folder.",
      folder.string());
}

}  // namespace nmt
