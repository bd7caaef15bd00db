#include "eval/notice_log.h"

#include <ranges>

#include "base/log.h"
#include "base/units.h"
#include "text/pipeline.h"
#include "text/sentences.h"

namespace nmt {
namespace {

constexpr size_t kMostReported = 8;
constexpr int64_t kMostLinesNamed = 100;  // Of those that someone must check by hand.

std::string list_of(std::set<std::string> prefixes) {
  prefixes.erase("");
  return list_first(prefixes, kMostReported);
}

}  // namespace

NoticeLog::NoticeLog(const ModelUsage& usage, std::string keys, const Path& file)
    : usage_(usage), keys_(std::move(keys)), file_(file == "-" ? "the input" : fmt::format("'{}'", file.string())) {}

std::string NoticeLog::describe_prefix(const Notice& notice, int64_t line) const {
  using enum Notice::Kind;
  const std::string key = keys_ + (notice.side == Side::kSource ? "features_prefix" : "labels_prefix");
  const std::string known = list_of(usage_.prefixes_of(notice.side));
  if (notice.kind == kUntrainedPrefix)
    return fmt::format("{} is the prefix {}, which this model wasn't trained with. Its prefixes are: {}.", key,
                       notice.subject, known);
  if (notice.kind == kUnknownPrefix)
    return fmt::format("{} is the prefix {}, which this model doesn't know. Check its spelling, or leave it out.", key,
                       notice.subject);
  if (notice.kind == kSpeltPrefix)
    return fmt::format(
        "this checkpoint spells the prefix {} out, though it is one of its tokens. Import the model again.",
        notice.subject);
  if (notice.side == Side::kTarget) {
    return fmt::format(
        "this model was trained with a prefix before each translation, and gets none. Set {}{} to one of: {}.",
        usage_.languages.tags.empty() ? "" : "data.target_language, or set ", key, known);
  }
  return fmt::format(
      "this model was trained with a prefix before each source, and line {} of {} has none. Set {}{} to, or start each "
      "line with, one of: {}.",
      line, file_, usage_.origin.is_published() ? "data.source_language and data.target_language, or set " : "", key,
      known);
}

std::string NoticeLog::describe_token(const Notice& notice) {
  using enum Notice::Kind;
  if (notice.kind == kUnknownTag)
    return fmt::format("starts with the prefix {}, which this model doesn't know. Check its spelling.", notice.subject);
  if (notice.kind == kUntrainedMarkup || notice.kind == kUntrainedPlaceholder) {
    return fmt::format(
        "has the placeholder {}, and this model was never trained on one like it, so it may be misplaced. Train on "
        "text that has some.",
        notice.subject);
  }
  return fmt::format("has the placeholder {}, which this model {}, so it may be lost. Train on text that has it.",
                     notice.subject, notice.kind == kStrangeToken ? "doesn't know" : "was never trained on");
}

void NoticeLog::warn_of_input(const Notices& notices, int64_t line) {
  using enum Notice::Kind;
  for (const Notice& notice : notices) {
    if (notice.kind <= kNoPrefix) {
      if (line == 0 || !std::exchange(has_missed_prefix_, true)) log::warning("{}", describe_prefix(notice, line));
    } else if (notice.kind < kHalved && reported_.size() < kMostReported) {
      const bool is_about_its_kind = notice.kind == kUntrainedMarkup || notice.kind == kUntrainedPlaceholder;
      if (reported_.emplace(notice.kind, is_about_its_kind ? "" : notice.subject).second)
        log::warning("line {} of {} {}", line, file_, describe_token(notice));
    }
  }
}

void NoticeLog::collect(const Notices& notices, int64_t line) {
  for (const Notice& notice : notices) {
    if (notice.kind >= Notice::Kind::kHalved) lines_[notice.kind].add(line);
    if (notice.kind == Notice::Kind::kCutSide) ++cut_sides_;
    if (notice.kind == Notice::Kind::kMissedTerm) missed_terms_.insert(notice.subject);
  }
}

void NoticeLog::warn_of_results(const TranslateOptions& options, int64_t lines) {
  using enum Notice::Kind;
  if (lines_[kHalved].count() > 0) {
    log::warning_once(fmt::format(
        "a sentence of over {} tokens was translated in parts, which may not fit together: {}. Check the translation, "
        "or shorten the sentence.",
        longest_in_one_piece(options.maximum_decoding_length, usage_.longest_source), lines_[kHalved].list()));
  }
  if (lines_[kUnfamiliarLength].count() > lines_[kHalved].count()) {
    log::warning_once(fmt::format(
        "this model was trained on lines of up to {} tokens, so it may leave out parts of far longer ones: {}. {}",
        usage_.longest_source, lines_[kUnfamiliarLength].list(),
        options.split_sentences ? "Shorten them." : "Split them into sentences, or set infer.split_sentences: true."));
  }
  if (lines_[kLostCharacters].count() > 0) {
    log::warning_once(fmt::format(
        "characters that this model doesn't know may be missing or misplaced in the translation of {}. Check them. To "
        "teach it those characters, adapt it with init --checkpoint_path.",
        lines_[kLostCharacters].list(kMostLinesNamed)));
  }
  if (lines_[kGuessedVariable].count() > 0) {
    log::warning_once(fmt::format(
        "the place of a tag or a variable is a guess in the translation of {}. Check it. To teach this model "
        "placeholders, adapt it with init --checkpoint_path.",
        lines_[kGuessedVariable].list(kMostLinesNamed)));
  }
  if (const LineNumbers& cut = lines_[kCutTranslation]; cut.count() > 0) {
    log::warning("{} of {} translations were cut at params.maximum_decoding_length ({} tokens): {}.", cut.count(),
                 lines, options.maximum_decoding_length, cut.list());
  }
  if (lines_[kMissedTerm].count() > 0) {
    log::warning_once(fmt::format("the glossary's translation of {} could not be placed in {}. Put it in by hand.",
                                  list_of(missed_terms_), lines_[kMissedTerm].list(kMostLinesNamed)));
  }
  if (lines_[kMatchLacksTerm].count() > 0) {
    log::warning_once(fmt::format(
        "the memory and the glossary disagree in {}. The memory's exact match was taken as it is, so check its terms.",
        lines_[kMatchLacksTerm].list(kMostLinesNamed)));
  }
  if (cut_sides_ > 0) {
    log::warning("only the first {} tokens were scored in {}: {}. Split such lines.", TextPipeline::kMostInputTokens,
                 count_of(cut_sides_, "sentence"), lines_[kCutSide].list());
  }
}

}  // namespace nmt
