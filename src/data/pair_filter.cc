#include "data/pair_filter.h"

#include <algorithm>
#include <ranges>

#include "base/random.h"
#include "base/utf8.h"
#include "data/wording.h"

namespace nmt {
namespace {

// Tokenizing takes a hundred times a line's size in memory, and no model could learn from such a line.
constexpr size_t kLongestTrainingLine = size_t{256} << 10U;

// Added to both lengths before they are compared, since "Yes" may well be five pieces in another language.
constexpr double kRatioSlack = 2;

uint64_t hash_line(std::string_view line, uint64_t key = 0) { return hash_bytes(utf8::trim(line), key); }

PairHash hash_pair(const TextPair& text, const TextPair& masked, TextRules rules) {
  if (rules == TextRules::kFormat2) {
    const uint64_t key = hash_line(utf8::normalized(text.source));
    return {key, hash_line(utf8::normalized(text.target), key)};
  }
  const auto key_of = [](const std::string& line) {
    const uint64_t wording = wording_of(line);
    return wording != 0 ? wording : hash_line(line);
  };
  return {key_of(masked.source), key_of(masked.target)};
}

PairHash in_either_direction(const PairHash& hash) {
  return {std::min(hash.source, hash.target), std::max(hash.source, hash.target)};
}

std::optional<DropReason> fault_of_text(const TextPair& text) {
  if (!utf8::is_valid(text.source) || !utf8::is_valid(text.target)) return kInvalidUtf8;
  if (!text.has_two_columns) return kNotTwoColumns;
  if (std::max(text.source.size(), text.target.size()) > kLongestTrainingLine) return kOverLineLimit;
  return std::nullopt;
}

// The limits are on what the user wrote.
std::optional<DropReason> fault_of_tokens(const TextPair& text, const EncodedPair& encoded, const DataConfig& data) {
  const TokenSpan source = encoded.source.line();
  const TokenSpan target = encoded.target.line();
  if (source.empty() || target.empty()) return kEmptySide;
  if (std::ssize(source) > data.maximum_features_length.value_or(INT64_MAX)) return kLongSource;
  if (std::ssize(target) > data.maximum_labels_length.value_or(INT64_MAX)) return kLongTarget;
  if ((std::ssize(source) > kLongestSequence && !data.maximum_features_length) ||
      (std::ssize(target) > kLongestSequence && !data.maximum_labels_length))
    return kOverLineLimit;
  const FilterConfig& filters = data.filters;
  if (filters.copies && utf8::trim(text.source) == utf8::trim(text.target)) return kCopy;
  const double proportion =
      (static_cast<double>(source.size()) + kRatioSlack) / (static_cast<double>(target.size()) + kRatioSlack);
  if (filters.max_length_ratio && std::max(proportion, 1 / proportion) > *filters.max_length_ratio) return kLengthRatio;
  return std::nullopt;
}

}  // namespace

Candidate examine_pair(const TextPair& text, const Prefixes& prefixes, const DataConfig& data,
                       const TextPipeline& pipeline) {
  Candidate candidate{.dropped = fault_of_text(text)};
  if (candidate.dropped) return candidate;
  EncodedPair encoded = pipeline.encode(text, prefixes, Purpose::kTraining);
  candidate.dropped = fault_of_tokens(text, encoded, data);
  candidate.hash = hash_pair(text, encoded.masked, pipeline.rules);
  candidate.tokens = {std::move(encoded.source.ids), std::move(encoded.target.ids)};
  candidate.exact_hash = hash_line(text.target, hash_line(text.source));
  return candidate;
}

ValidationOverlap::ValidationOverlap(const ValidationSet& validation, const TextPipeline& pipeline)
    : matches_sides_(pipeline.rules != TextRules::kFormat2), fingerprint_(validation.fingerprint()) {
  const auto hash_of = [&](const TextPair& text) {
    return hash_pair(text, pipeline.mask(text, Purpose::kTraining), pipeline.rules);
  };
  for (size_t line = 0; line < validation.sources.size(); ++line) {
    if (validation.is_blank(line)) continue;
    const PairHash& hash = lines_.emplace_back(hash_of({validation.sources[line], validation.references[line]}));
    pairs_[in_either_direction(hash)] = sides_[hash.source] = sides_[hash.target] = false;
  }
  for (const std::string& line : validation.more_references | std::views::join)
    sides_[hash_of({"", line}).target] = false;
}

bool ValidationOverlap::is_held_out(const PairHash& hash) const {
  return matches_sides_ ? sides_.contains(hash.source) || sides_.contains(hash.target)
                        : pairs_.contains(in_either_direction(hash));
}

void ValidationOverlap::add_training_pair(const PairHash& hash) {
  for (const uint64_t key : {hash.source, hash.target}) {
    const auto side = sides_.find(key);
    if (side == sides_.end()) continue;
    side->second = true;
    if (const auto pair = pairs_.find(in_either_direction(hash)); pair != pairs_.end()) pair->second = true;
  }
}

void ValidationOverlap::count_into(CorpusSummary& summary) const {
  summary.validation_set = fingerprint_;
  summary.validation_lines = std::ssize(lines_);
  summary.validation_pairs_kept =
      std::ranges::count_if(lines_, [&](const PairHash& line) { return pairs_.at(in_either_direction(line)); });
  summary.validation_sources_kept = std::ranges::count_if(
      lines_, [&](const PairHash& line) { return sides_.at(line.source) || sides_.at(line.target); });
}

PairFilter::PairFilter(const FilterConfig& config, const ValidationOverlap& validation, int64_t lines,
                       const Path& scratch_file)
    : config_(config), validation_(validation) {
  if (config.duplicates)
    seen_ = std::make_unique<MappedFile>(scratch_file, (lines + lines / 2 + 1) * int64_t{sizeof(uint64_t)});
}

// Open addressing, in a table that is never more than two thirds full. 0 marks a free slot.
bool PairFilter::is_repeated(uint64_t hash) {
  const std::span slots(reinterpret_cast<uint64_t*>(seen_->bytes().data()), seen_->bytes().size() / sizeof(uint64_t));
  hash = std::max<uint64_t>(hash, 1);
  size_t slot = hash % slots.size();
  while (slots[slot] != 0 && slots[slot] != hash) slot = (slot + 1) % slots.size();
  return std::exchange(slots[slot], hash) != 0;
}

std::optional<DropReason> PairFilter::reason_to_drop(const Candidate& candidate) {
  if (candidate.dropped) return candidate.dropped;
  if (config_.validation_pairs.value_or(false) && validation_.is_held_out(candidate.hash)) return kValidationPair;
  if (seen_ && is_repeated(candidate.exact_hash)) return kDuplicate;
  return std::nullopt;
}

}  // namespace nmt
