// LibreTranslate's protocol, which Weblate and many small clients speak.

#include <charconv>

#include "base/utf8.h"
#include "io/languages.h"
#include "segments/html_code.h"
#include "segments/html_text.h"
#include "segments/segment.h"
#include "serve/protocols.h"

namespace nmt::libretranslate {
namespace {

// Weblate writes [X12X] for each variable and tag.
SegmentRules rules_for(const Order& order, const std::string& format) {
  constexpr const char* kWeblateCode = R"(\[X[0-9]{1,6}X\])";
  static const Masker kInText({kWeblateCode});
  static const Masker kInHtml({kWeblateCode, "markup"});
  if (!format.empty() && format != "text" && format != "html") throw Refusal(400, "'format' must be text or html.");
  const bool needs_tags = format == "html" && std::ranges::count(order.model->masker().kinds(), "markup") == 0;
  return order.segment_rules(needs_tags ? kInHtml : kInText);
}

int64_t alternatives_wanted(const RequestFields& fields) {
  const std::string text = fields.text("alternatives");
  uint16_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (end != text.data() + text.size()) throw Refusal(400, "'alternatives' must be a number from 0 on.");
  return error == std::errc::result_out_of_range ? UINT16_MAX : count;
}

Json texts_in(const RequestFields& fields) {
  const Json& given = fields.get("q");
  Json texts = given.is_array() ? given : Json::array({given});
  if (!std::ranges::all_of(texts, &Json::is_string))
    throw Refusal(400, "'q' must be the text to translate, or a list of texts.");
  if (texts.size() > Scheduler::kMostLines)
    throw Refusal(413, "The request has over {} texts. Send them in parts.", Scheduler::kMostLines);
  return texts;
}

// A memory holds text, which mustn't become a page's markup.
std::vector<LineAnswer> with_matches_escaped(std::span<const LineAnswer> answers, const Segment& segment) {
  std::vector<LineAnswer> escaped(answers.begin(), answers.end());
  for (size_t i = 0; i < escaped.size(); ++i) {
    if (!escaped[i].assessment.match) continue;
    for (std::string& text : escaped[i].texts) text = escaped_as_html(text, segment.lines()[i]);
  }
  return escaped;
}

// What the answer has for one text.
Json describe(const Segment& segment, std::span<const LineAnswer> answers, bool with_alternatives) {
  const Filling best = segment.fill(answers);
  Json fields = best.assessment.to_json();
  fields["translatedText"] = best.text.text;
  if (!with_alternatives) return fields;
  Json& others = fields["alternatives"] = Json::array();
  for (size_t rank = 1; !answers.empty() && rank < answers.front().texts.size(); ++rank) {
    const std::string text = segment.fill(answers, rank).text.text;
    if (text != best.text.text && !utf8::is_blank(text) && std::ranges::count(others, Json(text)) == 0)
      others.push_back(text);
  }
  return fields;
}

// For a list of texts, each field is a list.
Json in_shape_of_list(const std::vector<Json>& described) {
  Json fields = {{"translatedText", Json::array()}};
  for (const Json& each : described) {
    for (const auto& [name, value] : each.items()) fields[name].push_back(value);
  }
  return fields;
}

// With a hyphen and capitals, as in pt-BR and zh-Hant.
std::string usual_spelling(const std::string& code) {
  const std::string spelt = canonical_language(code);
  const std::string rest = normal_language(code.substr(without_region(code).size()));
  return spelt + (rest.size() == 3 ? utf8::to_upper(rest) : utf8::to_title(rest));
}

}  // namespace

// Weblate takes any two of the codes for a pair, so the targets are listed too.
void languages(const Call& call) {
  std::map<std::string, std::set<std::string>> targets;
  std::map<std::string, std::string> spellings;
  const auto spelt = [&](const std::string& code) {
    return spellings.contains(code) ? spellings[code] : spellings[code] = usual_spelling(code);
  };
  for (const auto& [source, target] : all_pairs(call.models)) {
    targets[spelt(source)].insert(spelt(target));
    targets.try_emplace(spelt(target));
  }
  Json list = Json::array();
  for (const auto& [code, own] : targets)
    list.push_back({{"code", code}, {"name", language_name(code)}, {"targets", own}});
  call.reply.send(HttpResponse::of_json(list));
}

void translate(const Call& call) {
  const RequestFields& fields = call.fields;
  const Json texts = texts_in(fields);
  const std::string source = fields.text("source");
  if (source.empty() || fields.text("target").empty())
    throw Refusal(400, "Give the languages, as 'source' and 'target'.");
  TranslationRequest request{
      .order = find_model(call.models, fields.text("model"), source == "auto" ? "" : source, fields.text("target")),
      .reply = call.reply};
  TranslateOptions& options = request.order.options;
  const int64_t alternatives = alternatives_wanted(fields);
  options.n_best = std::min(alternatives + 1, options.beam_width);
  const SegmentRules rules = rules_for(request.order, fields.text("format"));
  const bool is_html = fields.text("format") == "html";
  std::vector<Segment> segments;
  for (const Json& text : texts) {
    const Segment& segment =
        segments.emplace_back(is_html ? with_program_text_as_codes(text) : MarkedText{.text = text}, rules);
    request.lines.insert(request.lines.end(), segment.lines().begin(), segment.lines().end());
  }
  // Nothing is detected, which the confidence says.
  const Json assumed =
      source == "auto" ? Json{{"language", usual_spelling(options.languages.source)}, {"confidence", 0}} : Json();
  request.respond = [segments = std::move(segments), alternatives, assumed, is_html,
                     is_list = fields.get("q").is_array()](std::span<const LineAnswer> answers) {
    std::vector<Json> described;
    for (const Segment& segment : segments) {
      const std::span own = answers.first(segment.lines().size());
      described.push_back(is_html ? describe(segment, with_matches_escaped(own, segment), alternatives > 0)
                                  : describe(segment, own, alternatives > 0));
      if (!assumed.is_null()) described.back()["detectedLanguage"] = assumed;
      answers = answers.subspan(segment.lines().size());
    }
    return HttpResponse::of_json(is_list ? in_shape_of_list(described) : described.front());
  };
  call.scheduler.submit(std::move(request));
}

}  // namespace nmt::libretranslate
