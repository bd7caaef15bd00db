#include <gmock/gmock.h>

#include <numeric>

#include "batch/micro_batches.h"
#include "decode/beam_search.h"
#include "model/incremental_decoder.h"
#include "support/model_variants.h"
#include "support/padded_reference.h"

namespace nmt {
namespace {

const TrainingOptions kWithDropout{.dropout_key = 5, .loss = {0.1, 0.01}};

class Variants : public testing::TestWithParam<ModelVariant> {};

INSTANTIATE_TEST_SUITE_P(Transformer, Variants, testing::ValuesIn(model_variants()), name_of_variant);

TEST_P(Variants, MatchesAPlainPaddedModel) {
  const Batch batch = random_batch(14, 45, 1);
  ASSERT_GT(batch.labels.size(), 256) << "the loss should run in several chunks";
  for (const bool plain : {false, true}) {
    const auto model = random_model(GetParam().spec, plain ? make_reference_backend(at::kCPU) : best_cpu_backend());
    const PaddedReference reference(*model);
    const Tensor expected = reference.summed_loss(batch, 0.1);
    expected.backward();
    EXPECT_NEAR(backpropagate(*model, batch, {.loss = {0.1, 1}}) / expected.item<double>(), 1, 1e-5);
    EXPECT_NEAR(negative_log_likelihood(*model, batch) / reference.summed_loss(batch, 0).item<double>(), 1, 1e-5);
    const std::vector<float> losses = token_losses(*model, batch);
    EXPECT_NEAR(std::accumulate(losses.begin(), losses.end(), 0.0) / negative_log_likelihood(*model, batch), 1, 1e-5);
    for (const Parameter& parameter : model->parameters().all()) {
      if (parameter.is_base) continue;
      EXPECT_LT(relative_error(parameter.gradient, reference.gradient(parameter.name)), 1e-4) << parameter.name;
    }
  }
}

TEST_P(Variants, NarrowMatricesAreWidenedToTheSameModel) {
  const Batch batch = random_batch(8, 20, 1);
  const NumberFormat format = GetParam().spec.has_lora() ? NumberFormat::kInt8 : NumberFormat::kBfloat16;
  const auto model = random_model(GetParam().spec, best_cpu_backend(), at::kFloat, at::kCPU, format);
  EXPECT_EQ(model->parameters().all().front().stored().format(), format);
  const PaddedReference reference(*model);
  const Tensor expected = reference.summed_loss(batch, 0.1);
  expected.backward();
  EXPECT_NEAR(backpropagate(*model, batch, {.loss = {0.1, 1}}) / expected.item<double>(), 1, 1e-5);
  for (const Parameter& parameter : model->parameters().all()) {
    if (parameter.is_base) continue;
    EXPECT_LT(relative_error(parameter.gradient, reference.gradient(parameter.name)), 1e-4) << parameter.name;
  }
}

TEST_P(Variants, ASampleOfTheTokensMatchesAPlainPaddedModel) {
  constexpr int64_t kClasses = 300;
  Batch batch = random_batch(14, 45, 1);
  batch.add(14, TokenIds{kClasses - 2},
            TokenIds{kClasses - 2, kClasses - 3});  // With LoRA, these may have rows of their own.
  const auto sample =
      TokenSampler(std::vector<int64_t>(kClasses, 1), 30).sample(batch.labels, 1).value_or(TokenSample());
  const NumberFormat narrow = GetParam().spec.has_lora() ? NumberFormat::kInt8 : NumberFormat::kBfloat16;
  for (const NumberFormat format : {NumberFormat::kFloat32, narrow}) {
    const auto model = random_model(GetParam().spec, best_cpu_backend(), at::kFloat, at::kCPU, format, kClasses);
    const PaddedReference reference(*model);
    const Tensor expected = reference.sampled_loss(batch, 0.1, sample);
    expected.backward();
    EXPECT_NEAR(backpropagate(*model, batch, {.loss = {0.1, 1}, .sample = &sample}) / expected.item<double>(), 1, 1e-5);
    for (const Parameter& parameter : model->parameters().all()) {
      if (parameter.is_base) continue;
      EXPECT_LT(relative_error(parameter.gradient, reference.gradient(parameter.name)), 1e-4) << parameter.name;
    }
  }
}

TEST(Transformer, ALargeTableIsWidenedInParts) {
  const ModelSpec spec =
      model_from_yaml("{num_layers: 1, share_embeddings: all, lora: {rank: 2, new_tokens: 9}}", test_model_spec());
  Transformer model(spec, {250'000, 250'000});
  model.parameters().choose_storage([](const Parameter& matrix) {
    return WeightStorage{matrix.is_base ? NumberFormat::kInt8 : NumberFormat::kFloat32, matrix.is_base};
  });
  model.allocate(at::kCPU, best_cpu_backend());
  model.parameters().initialize(1);
  model.parameters().allocate_gradients();
  Batch batch;
  batch.add(0, TokenIds{5, 249'995, 240'000}, TokenIds{249'998, 7, 235'000});
  const PaddedReference reference(model);
  const Tensor expected = reference.summed_loss(batch, 0.1);
  expected.backward();
  EXPECT_NEAR(backpropagate(model, batch, {.loss = {0.1, 1}}) / expected.item<double>(), 1, 1e-5);
  for (const char* name : {"embeddings/shared/lora_rows", "decoder/layers/0/ffn/output/lora_b"})
    EXPECT_LT(relative_error(model.parameters().at(name).gradient, reference.gradient(name)), 1e-3) << name;
}

TEST_P(Variants, SixteenBitsGiveNearlyTheSameGradientsAndThePaddingNone) {
  const Batch batch = random_batch(14, 45, 1);
  const auto wide = random_model(GetParam().spec);
  const double loss = backpropagate(*wide, batch, {5, {0.1, 1}});
  for (const auto& [type, tolerance] : {std::pair{at::kHalf, 0.02}, {at::kBFloat16, 0.07}}) {
    for (const bool plain : {false, true}) {
      const auto model =
          random_model(GetParam().spec, plain ? make_reference_backend(at::kCPU) : best_cpu_backend(), type);
      EXPECT_NEAR(backpropagate(*model, batch, {5, {0.1, 1}}) / loss, 1, tolerance / 50);
      EXPECT_LT(relative_error(model->parameters().gradients(), wide->parameters().gradients()), tolerance) << type;
      if (const Tensor& table_gradient = model->parameters().all().front().padded_gradient;
          !GetParam().spec.has_lora()) {
        EXPECT_EQ(table_gradient.size(0), 64);
        EXPECT_FALSE(table_gradient.slice(0, kTestVocabulary).any().item<bool>());
      }
      const UploadedBatch uploaded(batch, *model);
      EXPECT_EQ(uploaded.source.ids.numel() % 8 + uploaded.labels.numel() % 8, 0);
    }
  }
}

TEST_P(Variants, TheSplitDoesNotChangeTheGradientsWithDropoutOn) {
  const Batch batch = random_batch(21, 30, 2);
  const auto gradients = [&](const std::vector<IndexRange>& ranges, Retention retention = Retention::kUsual) {
    const auto model = random_model(GetParam().spec);
    for (const IndexRange range : ranges)
      backpropagate(*model, batch.slice(range), {kWithDropout.dropout_key, kWithDropout.loss, retention});
    return model->parameters().gradients();
  };
  const Tensor whole = gradients({{0, 21}});
  EXPECT_LT(relative_error(gradients({{0, 1}, {1, 21}}), whole), 1e-4);
  EXPECT_LT(relative_error(gradients(split_evenly(batch.costs(BatchUnit::kExamples), 3)), whole), 1e-4) << "7 ways";
  EXPECT_TRUE(gradients({{0, 21}}, Retention::kSublayerInputs).equal(whole)) << "recomputed";
  EXPECT_TRUE(gradients({{0, 21}}, Retention::kAll).equal(whole)) << "all kept";
  EXPECT_GT(relative_error(gradients({{0, 20}}), whole), 1e-2) << "a dropped pair must show";
}

TEST(Consistency, TheGradientsAreThoseOfRDrop) {
  constexpr double kWeight = 5;
  const Tensor labels = upload(TokenIds{3, 0, 36, 7}, at::kCPU);
  const Tensor bias = labels.new_empty({37}, at::kFloat).normal_();
  const Tensor logits = bias.new_empty({2, 4, 37}).normal_(0, 2);
  const Tensor exact = logits.to(at::kDouble).requires_grad_();
  const Tensor scores = exact.add(bias).log_softmax(2);
  const Tensor losses = scores.gather(2, labels.to(at::kLong).view({1, 4, 1}).expand({2, 4, 1})).sum().neg();
  const auto divergence = [&](int from) { return scores[from].exp().mul(scores[from].sub(scores[1 - from])).sum(); };
  losses.add(divergence(0).add(divergence(1)), kWeight / 2).div(2).backward();
  const Tensor loss = bias.new_zeros({}, at::kDouble);
  const Tensor bias_gradient = bias.mul(0);
  make_reference_backend(at::kCPU)->paired_cross_entropy(logits[0], logits[1], bias, labels, {0, 1, kWeight},
                                                         bias_gradient, loss);
  EXPECT_NEAR(loss.item<double>(), losses.item<double>() / 2, 1e-4);
  EXPECT_LT(relative_error(logits, exact.grad()), 1e-5);
  EXPECT_LT(relative_error(bias_gradient, exact.grad().sum(0).sum(0)), 1e-5);
}

TEST_P(Variants, TwoPassesThatAreHardlyPulledTogetherGiveTheMeanOfTheirGradients) {
  const Batch batch = random_batch(14, 45, 1);
  const auto apart = random_model(GetParam().spec);
  const auto together = random_model(GetParam().spec);
  const double sum = backpropagate(*apart, batch, {5, {0.1, 0.5}}) +
                     backpropagate(*apart, batch, {derive_key(5, "second pass"), {0.1, 0.5}});
  EXPECT_NEAR(backpropagate(*together, batch, {5, {0.1, 1, 1e-9}}) / sum, 0.5, 1e-5);
  EXPECT_LT(relative_error(together->parameters().gradients(), apart->parameters().gradients()), 1e-4);
}

TEST_P(Variants, TheReferenceBackendDrawsTheSameMasks) {
  const Batch batch = random_batch(9, 20, 3).slice({2, 9});
  const auto fast = random_model(GetParam().spec);
  const auto plain = random_model(GetParam().spec, make_reference_backend(at::kCPU));
  const double loss = backpropagate(*fast, batch, kWithDropout);
  EXPECT_NEAR(backpropagate(*plain, batch, kWithDropout) / loss, 1, 1e-5);
  EXPECT_LT(relative_error(fast->parameters().gradients(), plain->parameters().gradients()), 1e-4);
  EXPECT_GT(std::abs(backpropagate(*fast, batch, {6, kWithDropout.loss}) / loss - 1), 1e-4) << "another key";
}

TEST_P(Variants, WithDropoutTheGradientIsTheSlopeOfTheLoss) {
  const Batch batch = random_batch(6, 12, 4);
  const auto model = random_model(GetParam().spec);
  const TrainingOptions options{5, {0.1, 1}};
  backpropagate(*model, batch, options);
  const auto norm = model->parameters().gradients().norm().item<double>();
  constexpr double kDistance = 2e-3;
  const Tensor move = model->parameters().weights().mul(0);
  for (const Parameter& parameter : model->parameters().all()) {
    if (parameter.trainable())
      move.narrow(0, parameter.flat.storage_offset(), parameter.stored_size)
          .add_(parameter.flat_gradient, kDistance / norm);
  }
  model->parameters().weights().add_(move);
  const double above = backpropagate(*model, batch, options);
  model->parameters().weights().sub_(move, 2);
  EXPECT_NEAR((above - backpropagate(*model, batch, options)) / (2 * kDistance * norm), 1, 5e-3);
}

TEST_P(Variants, FreezingLeavesTheOtherGradientsAsTheyWere) {
  const Batch batch = random_batch(6, 12, 5);
  const auto full = random_model(GetParam().spec);
  const TrainingOptions options{.loss = kWithDropout.loss};  // What is frozen would lose its dropout.
  backpropagate(*full, batch, options);
  for (const std::vector<std::string>& frozen :
       std::vector<std::vector<std::string>>{{"embeddings", "encoder"},
                                             {"decoder"},
                                             {"embeddings", "decoder"},
                                             {"encoder/layers", "decoder/layers/1"},
                                             {"embeddings", "encoder", "decoder/layers/1"},
                                             {"embeddings", "encoder/layers/0", "decoder/layers/0"},
                                             {"encoder/layers/1/ffn", "decoder/layers/0/attention"},
                                             {"embeddings", "encoder", "decoder/layers"}}) {
    if (GetParam().spec.has_lora() && frozen.back() == "decoder/layers") continue;  // Nothing may be left to train.
    const auto model = random_model(GetParam().spec);
    model->parameters().freeze(frozen);
    model->parameters().allocate_gradients();
    backpropagate(*model, batch, options);
    EXPECT_LT(model->parameters().gradients().numel(), full->parameters().gradients().numel());
    for (size_t i = 0; i < model->parameters().all().size(); ++i) {
      const Parameter& parameter = model->parameters().all()[i];
      EXPECT_TRUE(!parameter.trainable() || parameter.gradient.equal(full->parameters().all()[i].gradient))
          << parameter.name << testing::PrintToString(frozen);
    }
  }
}

TEST_P(Variants, WhatIsFrozenHasNoDropout) {
  const Batch batch = random_batch(6, 12, 5);
  const auto model = random_model(GetParam().spec);
  const double plain = backpropagate(*model, batch, {.loss = kWithDropout.loss});
  EXPECT_NE(backpropagate(*model, batch, kWithDropout), plain);
  model->parameters().freeze({"encoder", "decoder"});
  model->parameters().allocate_gradients();
  EXPECT_EQ(backpropagate(*model, batch, kWithDropout), plain);
}

TEST_P(Variants, CachedDecodingEqualsUncached) {
  const auto model = random_model(GetParam().spec);
  const PaddedReference reference(*model);
  const Batch sources = random_batch(4, 20, 6);
  IncrementalDecoder decoder(*model, sources.source);
  RandomStream random(7);
  std::vector<std::pair<int32_t, TokenIds>> hypotheses = {{0, {}}, {1, {}}, {2, {}}, {3, {}}};
  TopTokens top = decoder.extend(std::vector{0, 1, 2, 3}, TokenIds(4, kBosId), {5});
  for (int64_t length = 0; length < 20; ++length) {
    Batch prefixes;
    for (const auto& [sentence, tokens] : hypotheses)
      prefixes.add(0, sources.slice({sentence, sentence + 1}).source.ids, tokens);
    const Tensor expected = reference.logits(prefixes).select(1, length).log_softmax(1);
    for (int64_t i = 0; i < std::ssize(top.ids); ++i) {
      EXPECT_NEAR(top.log_probabilities[i], expected[i / 5][top.ids[i]].item<double>(), 1e-4);
      EXPECT_NEAR(top.log_probabilities[i], std::get<0>(expected[i / 5].topk(5))[i % 5].item<double>(), 1e-4);
    }
    // Hypotheses are forked, reordered and dropped at random, as a beam would.
    std::vector<int32_t> parents(3 + random.below(4));
    TokenIds tokens;
    auto before = std::exchange(hypotheses, {});
    for (int32_t& parent : parents) {
      parent = static_cast<int32_t>(random.below(before.size()));
      tokens.push_back(random_sentence(random, 1).front());
      hypotheses.emplace_back(before[parent]).second.push_back(tokens.back());
    }
    top = decoder.extend(parents, tokens, {5});
  }
}

// The CPU's backend has a kernel for it, and the reference blocks the other tokens.
TEST_P(Variants, EachSentenceChoosesFromItsOwnShortlist) {
  const Batch sources = random_batch(3, 20, 6);
  const std::vector<TokenIds> lists = {{2, 5, 6, 9}, {2, 3, 4, 7, 8, 10, 11, 12, 13, 14, 15}, {4, 16, 17}};
  PackedSentences packed;
  for (const TokenIds& list : lists) packed.add(list);
  for (const bool plain : {false, true}) {
    const auto model = random_model(GetParam().spec, plain ? make_reference_backend(at::kCPU) : best_cpu_backend());
    IncrementalDecoder decoder(*model, sources.source, packed);
    decoder.extend(std::vector{0, 1, 2}, TokenIds(3, kBosId), {3});
    const std::vector parents = {1, 1, 1, 1, 1, 2, 2, 0};
    const TokenIds tokens = {3, 4, 7, 8, 10, 4, 16, 5};
    const TopTokens top = decoder.extend(parents, tokens, {3});
    Batch prefixes;
    for (size_t row = 0; row < parents.size(); ++row)
      prefixes.add(0, sources.slice({parents[row], parents[row] + 1}).source.ids, TokenIds{tokens[row]});
    const Tensor logits = PaddedReference(*model).logits(prefixes).select(1, 1);
    for (int64_t i = 0; i < std::ssize(top.ids); ++i) {
      const TokenIds& list = lists[parents[i / 3]];
      const auto [best, places] = logits[i / 3].index_select(0, upload(list, at::kCPU)).log_softmax(0).topk(3);
      EXPECT_EQ(top.ids[i], list[places[i % 3].item<int64_t>()]);
      EXPECT_NEAR(top.log_probabilities[i], best[i % 3].item<double>(), 1e-4);
    }
  }
}

TEST_P(Variants, RunningAheadChangesNoSearchAndSavesThreeDownloadsInFour) {
  const auto model = random_model(GetParam().spec);
  model->output_layer().bias()[kEosId].add_(1.5);  // So that sentences end at different steps.
  const Batch sources = random_batch(9, 20, 6);
  for (const int64_t width : {1, 4}) {
    int64_t steps = 0;
    int64_t downloads = 0;
    const auto search = [&](int64_t guessed_width) {
      IncrementalDecoder decoder(*model, sources.source);
      steps = 0;
      auto results = beam_search(9, {.beam_width = width, .maximum_decoding_length = 14}, width,
                                 [&](std::span<const int32_t> parents, TokenSpan tokens, const TokenRequest& request) {
                                   ++steps;
                                   return decoder.extend(parents, tokens, request, guessed_width);
                                 });
      downloads = decoder.downloads();
      return results;
    };
    const auto expected = search(0);
    for (const int64_t guessed_width : {width / 2, width}) {  // The first guesses wrongly.
      const auto found = search(guessed_width);
      for (int64_t i = 0; i < 9 * width; ++i) {
        EXPECT_EQ(found[i / width][i % width].tokens, expected[i / width][i % width].tokens);
        EXPECT_NEAR(found[i / width][i % width].score, expected[i / width][i % width].score, 1e-4);
      }
    }
    EXPECT_EQ(downloads, (steps + 3) / 4);
  }
}

TEST_P(Variants, NoTargetPositionSeesALaterOneOrAnotherSentence) {
  const auto model = random_model(GetParam().spec);
  Batch batch;
  batch.add(0, TokenIds{5, 6, 7}, TokenIds(70, 8));
  batch.add(1, TokenIds{9}, TokenIds{10, 11});
  const auto hidden = [&] { return model->forward(UploadedBatch(batch, *model), {5}, nullptr); };
  for (const int64_t changed : {1, 31, 32, 50, 70}) {
    const Tensor before = hidden();
    batch.target.ids[changed] = 12;
    const Tensor moved = hidden().ne(before).any(1);
    EXPECT_FALSE(moved.slice(0, 0, changed).any().item<bool>()) << changed;
    EXPECT_TRUE(moved.slice(0, changed, 71).all().item<bool>()) << changed;
    EXPECT_FALSE(moved.slice(0, 71).any().item<bool>()) << changed;
  }
}

TEST_P(Variants, SentencesMayBeLongerThanThePositionTables) {
  const auto model = random_model(GetParam().spec);
  Batch batch;
  batch.add(0, TokenIds(Positions::kKeptRows + 9, 5), TokenIds(Positions::kKeptRows + 3, 6));
  EXPECT_NEAR(negative_log_likelihood(*model, batch) / PaddedReference(*model).summed_loss(batch, 0).item<double>(), 1,
              1e-5);
}

TEST(Transformer, HasOpenNmtsParameterCount) {
  EXPECT_EQ(Transformer(model_preset("Transformer"), {50'000, 50'000}).parameters().count() / 100'000, 1209);
}

}  // namespace
}  // namespace nmt
