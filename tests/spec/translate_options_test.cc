#include "spec/translate_options.h"

#include "support/scratch.h"

namespace nmt {
namespace {

OptionValues given(const std::string& yaml) { return load_config({.text = yaml}).translate; }

TEST(TranslateOptions, WhatIsGivenLaterWins) {
  const TranslateOptions stored{.beam_width = 5, .length_penalty = 2, .repetition_penalty = 1.5, .prefixes = {"<a>"}};
  const TranslateOptions chosen =
      stored.with(given("params: {beam_width: 3, length_penalty: 0}")).with({{"beam_width", 2}});
  EXPECT_EQ(std::tuple(chosen.beam_width, chosen.length_penalty, chosen.repetition_penalty, chosen.prefixes.source),
            std::tuple(2, 0, 1.5, "<a>"));
  EXPECT_EQ(stored.with(given("infer: {features_prefix: null}")).prefixes.source, "");
  EXPECT_EQ(stored.with(given("params: {length_penalty: auto}")).length_penalty, 2);
  EXPECT_EQ(TranslateOptions().with(given("params: {length_penalty: auto}")).length_penalty, 1);
  EXPECT_EQ(stored.with(given("infer: {n_best: 0}")).translations_wanted(), 5);
}

TEST(TranslateOptions, AnEarlierValueGivesWayToOneThatContradictsIt) {
  const TranslateOptions beam{.beam_width = 4, .minimum_decoding_length = 20, .maximum_decoding_length = 30};
  const TranslateOptions nucleus = beam.with(given("params: {sampling_topp: 0.9}"));
  EXPECT_EQ(std::tuple(nucleus.beam_width, nucleus.sampling_topk), std::tuple(1, 0));
  const TranslateOptions again = nucleus.with({{"beam_width", 2}});
  EXPECT_EQ(std::tuple(again.sampling_topk, again.sampling_topp), std::tuple(1, 1));
  EXPECT_EQ(nucleus.with({{"sampling_topk", 1}}).sampling_topp, 1);
  EXPECT_EQ(beam.with({{"maximum_decoding_length", 10}}).minimum_decoding_length, 0);
  EXPECT_EQ(beam.with({{"maximum_decoding_length", 25}}).minimum_decoding_length, 20);
  EXPECT_EQ(beam.with({{"minimum_decoding_length", 40}}).maximum_decoding_length, 250);
}

TEST(TranslateOptions, ARequestIsCheckedAsAConfigurationIs) {
  for (const auto& [request, reason] : std::map<std::string, std::string>{
           {R"({"beam_width": 0})", "params.beam_width is 0, but it must be a whole number from 1 to 1000"},
           {R"({"beam_width": 2.5})", "whole number"},
           {R"({"repetition_penalty": "high"})", "params.repetition_penalty"},
           {R"({"match_capitals": 1})", "boolean"},
           {R"({"n_best": 2})", "at most params.beam_width"},
           {R"({"minimum_decoding_length": 300})", "at most params.maximum_decoding_length"},
           {R"({"beam_width": 2, "sampling_topk": 5})", "params.beam_width is '2'"}})
    EXPECT_THAT(refusal([&] { TranslateOptions().with(Json::parse(request)); }), HasSubstr(reason));
}

}  // namespace
}  // namespace nmt
