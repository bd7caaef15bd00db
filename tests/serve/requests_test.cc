#include <gmock/gmock.h>

#include "base/random.h"
#include "base/utf8.h"
#include "serve/request_fields.h"
#include "serve/translation_pair.h"

namespace nmt {
namespace {

std::string random_text(RandomStream& random) {
  constexpr std::array kPieces = {"a", " ",  "&",  "=", "+", "%", "%41", "\r\n", "--",
                                  "ü", "犬", "\"", ";", "{", "?", "b c", "."};
  std::string text;
  for (uint64_t count = random.below(12); count > 0; --count) text += kPieces.at(random.below(kPieces.size()));
  return text;
}

TEST(RequestFields, AnyTextArrivesInEachWayOfSendingIt) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    RandomStream random(seed);
    const std::string text = random_text(random);
    std::string form = "x=1&q=";
    for (const char byte : text)
      form += byte == ' ' && seed % 2 == 0 ? "+" : fmt::format("%{:02X}", static_cast<uint8_t>(byte));
    const std::string parts =
        "--B\r\nContent-Disposition: form-data; filename=\"x\"; name=\"q\"\r\nContent-Type: text/plain\r\n\r\n" + text +
        "\r\n--B--\r\n";
    for (const HttpRequest& request :
         std::vector<HttpRequest>{{"GET", "/?" + form},
                                  {"POST", "/", {}, form},
                                  {"POST", "/", {}, Json{{"q", text}}.dump()},
                                  {"POST", "/", {{"content-type", "multipart/form-data; boundary=\"B\""}}, parts}})
      ASSERT_EQ(RequestFields(request).text("q"), text) << seed;
  }
}

TEST(RequestFields, WhatIsNotTextIsRefused) {
  EXPECT_THROW(RequestFields({"GET", "/?q=%FC"}), Refusal);
  EXPECT_THROW(RequestFields({"POST", "/", {}, "{\"q\": "}), Refusal);
  EXPECT_THROW(RequestFields({"POST", "/", {{"content-type", "multipart/form-data; boundary=B"}}, "--B\r\n\r\nhalf"}),
               Refusal);
  EXPECT_THROW(RequestFields({"POST", "/", {}, "{\"source\": {}}"}).text("source"), Refusal);
}

TEST(TagWords, TheSpacesThatThePlugInAddsAreNotText) {
  const MarkedText marked = opus_cat::with_tag_words_as_codes(
      " TAGPAIRSTART  TAGPAIRSTART a TAGPAIREND  b PLACEHOLDER c TAGPAIREND . PLACEHOLDERS");
  EXPECT_EQ(marked.text, "a bc. PLACEHOLDERS");
  EXPECT_EQ(marked.codes.size(), 5);
  EXPECT_EQ(opus_cat::with_codes_as_tag_words(marked),
            "TAGPAIRSTART TAGPAIRSTART a TAGPAIREND b PLACEHOLDER c TAGPAIREND. PLACEHOLDERS");
}

// The plug-ins build the translation from its pieces, and fail on an alignment that is empty or out of range.
TEST(TranslationPair, ThePiecesAreTheTextAndTheAlignmentIsWithinThem) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    RandomStream random(seed);
    const std::string translation = random_text(random);
    const std::vector<Link> links(seed % 3, {random.uniform(), 1});
    const Json pair = opus_cat::describe_alignment(random_text(random), translation, links);
    std::string joined;
    for (const Json& piece : pair["SegmentedTranslation"]) joined += piece.get<std::string>();
    ASSERT_EQ(utf8::replace_all(joined, "▁", " "), translation);
    ASSERT_FALSE(pair["SegmentedAlignmentSourceToTarget"].empty());
    for (const auto& [source, targets] : pair["SegmentedAlignmentSourceToTarget"].items()) {
      ASSERT_LT(std::stoul(source), pair["SegmentedSourceSentence"].size());
      ASSERT_LT(targets.back().get<size_t>(), pair["SegmentedTranslation"].size());
    }
  }
}

}  // namespace
}  // namespace nmt
