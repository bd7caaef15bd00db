#include "translate/input_check.h"

#include <fmt/ranges.h>

#include <ranges>

#include "base/log.h"
#include "base/utf8.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

constexpr size_t kMostReported = 8;
constexpr size_t kMostSearchedFor = 200;

std::string list_of(std::set<std::string> prefixes) {
  prefixes.erase("");
  return fmt::format("{}{}", fmt::join(prefixes | std::views::take(kMostReported), ", "),
                     prefixes.size() > kMostReported ? " and more" : "");
}

}  // namespace

InputCheck::InputCheck(const TextPipeline& pipeline, const ModelUsage& usage, const Prefixes& prefixes,
                       std::string keys, const Path& file)
    : pipeline_(pipeline),
      usage_(usage),
      keys_(std::move(keys)),
      file_(file == "-" ? "the input" : fmt::format("'{}'", file.string())),
      lacks_prefix_(prefixes.source.empty() && needs_prefix(usage.source_prefixes)) {
  check_prefix(pipeline.source, prefixes.source, usage.source_prefixes, "features_prefix");
  check_prefix(pipeline.target, prefixes.target, usage.target_prefixes, "labels_prefix");
  if (prefixes.target.empty() && needs_prefix(usage.target_prefixes)) {
    log::warning(
        "this model was trained with a prefix before each translation, and gets none. Set {}{}labels_prefix to one of: "
        "{}.",
        usage.languages.tags.empty() ? "" : "data.target_language, or set ", keys_, list_of(usage.target_prefixes));
  }
  for (const std::string& token : usage.untrained_tokens) {
    if (bracketed_tokens_in(token).empty() && untrained_.size() < kMostSearchedFor) untrained_.push_back(token);
  }
}

void InputCheck::check_prefix(const Tokenizer& side, const std::string& prefix, const std::set<std::string>& trained,
                              const char* key) const {
  if (prefix.empty() || trained.contains(prefix)) return;
  const bool is_tag = is_shaped_like_tag(prefix) && prefix == first_word(prefix);
  if (const std::string known = list_of(trained); !known.empty()) {
    log::warning("{}{} is the prefix {}, which this model wasn't trained with. Its prefixes are: {}.", keys_, key,
                 prefix, known);
  } else if ((is_tag && !side.vocabulary().has(prefix)) || usage_.untrained_tokens.contains(prefix)) {
    log::warning("{}{} is the prefix {}, which this model doesn't know. Check its spelling, or leave it out.", keys_,
                 key, prefix);
  } else if (is_tag && side.spells_tags_out() && !side.subword_model().empty() && !side.has_piece(prefix)) {
    log::warning("this checkpoint spells the prefix {} out, though it is one of its tokens. Import the model again.",
                 prefix);
  }
}

bool InputCheck::is_new(std::string_view token) {
  return reported_.size() < kMostReported && reported_.emplace(token).second;
}

void InputCheck::check_source(std::string_view line, int64_t number) {
  if (utf8::is_blank(line)) return;
  line = line.substr(0, TextPipeline::kMostInputBytes);
  const std::string word = first_word(line);
  const bool is_known = pipeline_.source.vocabulary().has(word);
  if (is_language_tag(word) && !is_known && is_new(word)) {
    log::warning("line {} of {} starts with the prefix {}, which this model doesn't know. Check its spelling.", number,
                 file_, word);
  }
  const auto is_typed = [&](const std::string& prefix) { return utf8::trim(line).starts_with(prefix); };
  if (lacks_prefix_ && std::ranges::none_of(usage_.source_prefixes, is_typed) && !(is_known && is_language_tag(word))) {
    lacks_prefix_ = false;
    log::warning(
        "this model was trained with a prefix before each source, and line {} of {} has none. Set {}{}features_prefix "
        "to, or start each line with, one of: {}.",
        number, file_, !usage_.origin.is_published() ? "" : "data.source_language and data.target_language, or set ",
        keys_, list_of(usage_.source_prefixes));
  }
  for (const Placeholder& each : pipeline_.masker.find(line)) {
    if (!usage_.untrained_tokens.contains(each.token.text()) || !is_new(each.is_paired() ? "paired" : "alone"))
      continue;
    log::warning(
        "line {} of {} has the placeholder {}, and this model was never trained on one like it, so it may be "
        "misplaced. Train on text that has some.",
        number, file_, each.in(line));
  }
  std::vector<std::string_view> tokens = bracketed_tokens_in(line);
  if (pipeline_.masker.is_on())
    std::erase_if(tokens, [&](std::string_view token) { return !pipeline_.masker.find(token).empty(); });
  std::ranges::copy_if(untrained_, std::back_inserter(tokens),
                       [&](const std::string& token) { return line.find(token) != std::string_view::npos; });
  for (const std::string_view token : tokens) {
    const bool is_unknown = !pipeline_.source.vocabulary().has(std::string(token));
    if ((!is_unknown && !usage_.untrained_tokens.contains(std::string(token))) || !is_new(token)) continue;
    log::warning(
        "line {} of {} has the placeholder {}, which this model {}, so it may be lost. Train on text that has it.",
        number, file_, token, is_unknown ? "doesn't know" : "was never trained on");
  }
}

}  // namespace nmt
