#include "translate/lost_variables.h"

#include <algorithm>

#include "segments/checks.h"
#include "segments/segment.h"
#include "text/plain_marks.h"

namespace nmt {
namespace {

// Someone's own model may have learnt to drop tags that only mark its source. A published one has not.
const Masker& variables_for(const Origin& origin) {
  static const Masker kVariables({"printf", "braces", "%%"});
  return origin.is_published() ? variables_and_markup() : kVariables;
}

struct Retry {
  size_t place;  // Among the lines.
  Segment segment;
};

void replace_result(const Segment& segment, std::span<const TranslatedLine> parts, TranslatedLine& result) {
  std::vector<LineAnswer> answers;
  std::ranges::transform(parts, std::back_inserter(answers), &TranslatedLine::answer);
  for (size_t rank = 0; rank < result.best.size(); ++rank) {
    Filling filling = segment.fill(answers, rank);
    result.best[rank] = {std::move(filling.text.text)};
    for (const size_t own : segment.own_lines())
      result.best[rank].log_probability += parts[own].best[rank].log_probability;
    if (rank == 0) result.assessment = std::move(filling.assessment);
  }
  result.notices.clear();
  result.exact_matches = result.close_matches = 0;
  for (const size_t own : segment.own_lines()) {
    std::ranges::copy(parts[own].notices, std::back_inserter(result.notices));
    result.exact_matches += parts[own].exact_matches;
    result.close_matches += parts[own].close_matches;
  }
  if (std::ranges::count(result.assessment.checks, Check::Kind::kCodes, &Check::kind) > 0)
    result.notices.push_back({Notice::Kind::kGuessedVariable});
}

}  // namespace

std::vector<size_t> recover_lost_variables(const ModelDescription& model, std::span<const Example> lines,
                                           const TranslateLines& translate, std::span<TranslatedLine> results) {
  const Masker& variables = variables_for(model.usage.origin);
  // A word that touches an unknown character is carried over, and so would stay untranslated beside a tag.
  const bool carries_tagged_words = !model.pipeline.masker.is_on() && !knows(model.pipeline.source, "<");
  std::vector<Retry> retries;
  std::vector<Example> again;
  for (size_t place = 0; place < lines.size(); ++place) {
    const auto [tags, rest] = model.pipeline.take_tags(Side::kSource, lines[place].source);
    const std::string text(rest);
    const auto has_lost = [&](const Translation& each) {
      return check_variables(text, each.text, variables).has_value();
    };
    const bool has_carried_words =
        carries_tagged_words && std::ranges::any_of(variables.find(text), &Placeholder::is_paired);
    if (results[place].is_all_from_memory || !(has_carried_words || std::ranges::any_of(results[place].best, has_lost)))
      continue;
    retries.push_back({place, Segment({.text = text}, {model.pipeline.masker.is_on(), variables})});
    for (const std::string& line : retries.back().segment.lines()) again.push_back({lines[place].line, tags + line});
  }
  if (retries.empty()) return {};
  const std::vector<TranslatedLine> translated = translate(again);
  std::span<const TranslatedLine> rest = translated;
  std::vector<size_t> places;
  places.reserve(retries.size());
  for (const auto& [place, segment] : retries) {
    places.push_back(place);
    replace_result(segment, rest.first(segment.lines().size()), results[place]);
    rest = rest.subspan(segment.lines().size());
  }
  return places;
}

}  // namespace nmt
