#include "translate/input_check.h"

#include "base/utf8.h"
#include "text/protected_tokens.h"
#include "text/source_marks.h"

namespace nmt {

InputCheck::InputCheck(const TextPipeline& pipeline, const ModelUsage& usage) : pipeline_(pipeline), usage_(usage) {
  constexpr size_t kMostSearchedFor = 200;
  for (const std::string& token : usage.untrained_tokens) {
    if (bracketed_tokens_in(token).empty() && untrained_.size() < kMostSearchedFor) untrained_.push_back(token);
  }
}

std::optional<Notice::Kind> InputCheck::fault_of_prefix(Side side, const std::string& prefix) const {
  using enum Notice::Kind;
  const std::set<std::string>& trained = usage_.prefixes_of(side);
  // A source's may yet be typed.
  if (prefix.empty()) return side == Side::kTarget && needs_prefix(trained) ? std::optional(kNoPrefix) : std::nullopt;
  if (trained.contains(prefix)) return std::nullopt;
  if (trained.size() > trained.count("")) return kUntrainedPrefix;
  const Tokenizer& tokenizer = pipeline_.tokenizer(side);
  const bool is_tag = is_shaped_like_tag(prefix) && prefix == first_word(prefix);
  if ((is_tag && !tokenizer.vocabulary().has(prefix)) || usage_.untrained_tokens.contains(prefix))
    return kUnknownPrefix;
  if (is_tag && tokenizer.spells_tags_out() && !tokenizer.subword_model().empty() && !tokenizer.has_piece(prefix))
    return kSpeltPrefix;
  return std::nullopt;
}

Notices InputCheck::check_prefixes(const Prefixes& prefixes) const {
  Notices notices;
  for (const Side side : kSides) {
    const std::string& prefix = side == Side::kSource ? prefixes.source : prefixes.target;
    if (const auto fault = fault_of_prefix(side, prefix)) notices.push_back({*fault, prefix, side});
  }
  return notices;
}

Notices InputCheck::check_source(std::string_view line, const std::string& prefix) const {
  Notices notices;
  if (utf8::is_blank(line)) return notices;
  line = line.substr(0, TextPipeline::kMostInputBytes);
  check_start(line, prefix, notices);
  check_tokens(line, notices);
  return notices;
}

void InputCheck::check_start(std::string_view line, const std::string& prefix, Notices& notices) const {
  if (const std::string word = first_word(line); is_language_tag(word)) {
    if (pipeline_.source.vocabulary().has(word)) return;
    notices.push_back({Notice::Kind::kUnknownTag, word});
  }
  const auto is_typed = [&](const std::string& trained) { return utf8::trim(line).starts_with(trained); };
  if (prefix.empty() && needs_prefix(usage_.source_prefixes) && std::ranges::none_of(usage_.source_prefixes, is_typed))
    notices.push_back({Notice::Kind::kNoPrefix});
}

void InputCheck::check_tokens(std::string_view line, Notices& notices) const {
  using enum Notice::Kind;
  const Masker& masker = pipeline_.masker;
  for (const Placeholder& each : usage_.untrained_tokens.empty() ? std::vector<Placeholder>() : masker.find(line)) {
    if (usage_.untrained_tokens.contains(each.token.text()))
      notices.push_back({each.is_paired() ? kUntrainedMarkup : kUntrainedPlaceholder, std::string(each.in(line))});
  }
  std::vector<std::string_view> tokens = bracketed_tokens_in(line);
  std::erase_if(tokens, [&](std::string_view token) { return !masker.find(token).empty(); });
  std::ranges::copy_if(untrained_, std::back_inserter(tokens),
                       [&](const std::string& token) { return line.find(token) != std::string_view::npos; });
  for (const std::string_view each : tokens) {
    const std::string token(each);
    const bool is_known = pipeline_.source.vocabulary().has(token) && !is_source_mark(token);
    if (!is_known || usage_.untrained_tokens.contains(token))
      notices.push_back({is_known ? kUntrainedToken : kStrangeToken, token});
  }
}

}  // namespace nmt
