// OPUS-CAT's protocol, which its plug-ins for Trados, memoQ and OmegaT speak.

#include "io/languages.h"
#include "segments/segment.h"
#include "serve/protocols.h"
#include "serve/translation_pair.h"

namespace nmt::opus_cat {
namespace {

// memoQ's sends two quotes for no tag.
Order order_of(const Call& call) {
  const std::string tag = call.fields.text("modelTag");
  return find_model(call.models, tag == "\"\"" ? "" : tag, call.fields.text("srcLangCode"),
                    call.fields.text("trgLangCode"));
}

}  // namespace

void list_language_pairs(const Call& call) {
  std::set<std::string> pairs;
  for (const auto& [source, target] : all_pairs(call.models))
    pairs.insert(canonical_language(source) + "-" + canonical_language(target));
  call.reply.send(HttpResponse::of_json(pairs));
}

void list_model_tags(const Call& call) {
  Json tags = Json::array();
  for (const ServedModel* model : call.models) {
    try {
      tags.push_back(
          find_model(call.models, model->name(), call.fields.text("srcLangCode"), call.fields.text("trgLangCode"))
              .model->name());
    } catch (const Refusal&) {
      continue;
    }
  }
  call.reply.send(HttpResponse::of_json(tags));
}

// The plug-in shows the text, and hides that of an error.
void check_model_status(const Call& call) {
  try {
    call.reply.send(HttpResponse::of_json(fmt::format("The model {} is ready.", order_of(call).model->name())));
  } catch (const Refusal& refusal) {
    call.reply.send(HttpResponse::of_json(refusal.what()));
  }
}

// The plug-in announces the segments that it will ask for. No text is kept, so each is translated when it does.
void pre_order(const Call& call) {
  order_of(call);
  if (!call.fields.get("").is_array()) throw Refusal(400, "The body must be a JSON list of sources.");
  call.reply.send(HttpResponse::of_json("The segments will be translated when they are asked for."));
}

void translate(const Call& call) {
  if (call.fields.get("input").is_null()) throw Refusal(400, "Give the text to translate as 'input'.");
  const MarkedText source = with_tag_words_as_codes(call.fields.text("input"));
  if (source.codes.size() > CodedLine::kMostCodes)
    throw Refusal(413, "The text has over {} tags.", CodedLine::kMostCodes);
  TranslationRequest request{.order = order_of(call), .reply = call.reply};
  // The plug-in puts its tags back in their old order anyway.
  const Segment segment(source, request.order.segment_rules(), /*keeps_order=*/true);
  request.lines = segment.lines();
  request.order.options.n_best = 1;
  request.order.options.wants_alignments = source.codes.empty() && request.lines.size() == 1;
  request.respond = [segment, text = source.text](std::span<const LineAnswer> answers) {
    const Filling filling = segment.fill(answers);
    const MarkedText& translation = filling.text;
    Json pair = describe_alignment(text, translation.text,
                                   answers.size() == 1 ? std::span(answers.front().links) : std::span<const Link>());
    pair.update(filling.assessment.to_json());
    pair["translation"] = pair["Translation"] = with_codes_as_tag_words(translation);
    return HttpResponse::of_json(pair);
  };
  call.scheduler.submit(std::move(request));
}

}  // namespace nmt::opus_cat
