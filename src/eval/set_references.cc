#include "eval/set_references.h"

#include <algorithm>

namespace nmt {
namespace {

// A model that copies markup as text earns no more by it than one that masks it. A lone <word> may be text.
Masker masker_for_scores(const ValidationSet& set, const Masker& masker, TextRules rules) {
  std::vector<std::string> kinds = masker.kinds();
  if (std::ranges::count(kinds, "markup") > 0) return masker;
  const Masker markup({"markup"});
  const auto has_pair = [&](const std::string& line) {
    return line.find("</") != std::string::npos && std::ranges::any_of(markup.find(line), &Placeholder::is_paired);
  };
  if (std::ranges::none_of(set.references, has_pair)) return masker;
  kinds.emplace_back("markup");
  return Masker(kinds, {}, rules);
}

}  // namespace

References references_of(const ValidationSet& set, const TextPipeline& pipeline, const Masker* masker) {
  const TagRemover tags(masker_for_scores(set, masker != nullptr ? *masker : pipeline.masker, pipeline.rules),
                        pipeline.inline_tokens());
  const auto has_tags = [&](const Lines& lines) {
    return std::ranges::any_of(lines, [&](const std::string& line) { return tags.has_tags(line); });
  };
  return References(set.all_references(),
                    has_tags(set.sources) || has_tags(set.references) ? std::optional(tags) : std::nullopt);
}

}  // namespace nmt
