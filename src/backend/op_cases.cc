#include "backend/op_cases.h"

#include <ATen/ops/empty.h>

#include "backend/muon.h"

namespace nmt {
namespace {

// On the host. The root lets the small ones count too.
Tensor root_of_moments(const StoredTensor& moments) {
  const Tensor values = at::empty({moments.values.numel()});
  download_chunk(moments, 0, {values.data_ptr<float>(), static_cast<size_t>(values.numel())});
  return values.sign().mul(values.abs().pow(0.1));
}

StoredTensor stored_as(NumberFormat format, const Tensor& values, c10::Device device) {
  const int64_t count = values.numel();
  const int64_t scales = count_scales(format, count, count);
  StoredTensor tensor(at::empty({count}, at::device(device).dtype(type_of_codes(format))),
                      scales > 0 ? at::empty({scales}, device) : Tensor());
  upload_chunk(tensor, 0, download<float>(values));
  return tensor;
}

}  // namespace

Tensor OpCases::ids(at::IntArrayRef shape, int64_t bound) const {
  return draw_(shape).abs_().mul_(1e6).to(at::kInt).remainder_(bound).to(device_);
}

Tensor OpCases::number(double value) const { return at::empty({}, at::kDouble).fill_(value).to(device_); }

OpCase OpCases::gemm(Product size, bool left_transposed, bool right_transposed, Write write) const {
  const auto [rows, inner, columns] = size;
  const Tensor left = left_transposed ? narrow({inner, rows}).t() : narrow({rows, inner});
  const Tensor right = right_transposed ? narrow({columns, inner}).t() : narrow({inner, columns});
  const Tensor output =
      write == Write::kAdd ? wide({rows, columns}).mul_(std::sqrt(inner)) : left.new_empty({rows, columns}).fill_(NAN);
  return [=](Backend& backend) {
    backend.gemm(left, right, output, write);
    return OpResults{output};
  };
}

OpCase OpCases::linear(Product size, Activation activation, Dropout dropout, LinearOutput kind) const {
  using enum LinearOutput;
  const Tensor input = narrow({size.rows, size.inner});
  const Tensor weight = narrow({size.columns, size.inner});
  const Tensor copy = kind == kNarrowWithBiasCopy ? narrow({size.columns}).mul_(8) : Tensor();
  const Pointwise step{copy.defined() ? copy.to(at::kFloat) : wide({size.columns}), activation, dropout, false, copy};
  const Tensor residual = kind == kOnResidual ? wide({size.rows, size.columns}) : Tensor();
  const Tensor output = input.new_empty({size.rows, size.columns}, kind < kWide ? type_ : at::kFloat).fill_(NAN);
  return [=](Backend& backend) {
    backend.linear(input, weight, step, residual, output);
    return OpResults{output};
  };
}

// Without dropout the GEMM writes the mask, and with it the activation does.
OpCase OpCases::gemm_through_relu(Product size, Dropout dropout) const {
  const auto [rows, inner, width] = size;
  // Whole numbers and a half, so that no rounding takes a unit to the other side of zero.
  const Tensor input = narrow({rows, inner}).round_();
  const Tensor weight = narrow({width, inner}).round_();
  const Tensor bias = narrow({width}).round_().add_(0.5);
  const OpResults results{narrow({rows, width}), narrow({rows, width}), wide({width})};
  return [=, wide_bias = bias.to(at::kFloat), gradient = narrow({rows, inner}),
          next_weight = narrow({inner, width})](Backend& backend) {
    const Pointwise step{
        wide_bias, Activation::kRelu, dropout, false, bias, backend.new_relu_mask(input, size.columns)};
    backend.linear(input, weight, step, {}, results[0]);
    backend.gemm_through_relu(gradient, next_weight, step, results[0], results[1], results[2]);
    return OpResults(results);
  };
}

OpCase OpCases::embedding(int64_t rows, int64_t width, int64_t tokens) const {
  return [table = wide({tokens, width}), chosen = ids({rows}, tokens), encodings = wide({9, width}),
          places = ids({rows}, 9), gradient = wide({rows, width}), sum = wide({tokens, width})](Backend& backend) {
    backend.embed_backward(gradient, chosen, 1.5, sum);
    return OpResults{backend.embed(table, chosen, 1.5, encodings, places), sum};
  };
}

// It works in place where the layers do. A residual stream is float32, and so is its gradient.
OpCase OpCases::pointwise(int64_t rows, int64_t width, PointwiseKind kind) const {
  const int64_t input_width = kind.is_gated ? 2 * width : width;
  const bool ends_branch = kind.residual != Residual::kNone;
  const bool is_in_place = !ends_branch && !kind.is_gated;
  const Pointwise step{kind.has_bias ? wide({input_width}) : Tensor(), kind.activation, kind.dropout, kind.is_gated};
  const Tensor input = narrow({rows, input_width}).mul_(3);
  const Tensor output = is_in_place ? input.clone() : ends_branch ? wide({rows, width}) : narrow({rows, width});
  const Tensor residual = kind.residual == Residual::kApart ? wide({rows, width}) : ends_branch ? output : Tensor();
  const Tensor gradient = ends_branch ? wide({rows, width}) : narrow({rows, width});
  const Tensor input_gradient = is_in_place ? gradient : kind.is_gated ? input : input.clone();
  return [=, bias_gradient = wide({input_width})](Backend& backend) {
    backend.activate(step, is_in_place ? output : input, residual, output);
    backend.activate_backward(step, is_in_place && kind.activation == Activation::kRelu ? output : input, gradient,
                              input_gradient, bias_gradient);
    return OpResults{output, input_gradient, bias_gradient};
  };
}

OpCase OpCases::rotation(int64_t rows, int64_t depth, bool interleaved) const {
  return [depth, turn = Rotation{wide({9, depth}), ids({rows}, 9), interleaved},
          results = OpResults{narrow({rows, 5 * depth}), narrow({rows, 5 * depth})}](Backend& backend) {
    backend.rotate(results[0].narrow(1, 0, 3 * depth), turn, Direction::kForward);
    backend.rotate(results[1], turn, Direction::kBackward);
    return results;
  };
}

OpCase OpCases::widen(int64_t rows, int64_t width) const {
  const Tensor values = draw_({40, width});
  const std::array formats = {StoredTensor(values.to(device_)), StoredTensor(values.to(at::kBFloat16).to(device_)),
                              StoredTensor(values.mul(20).to(at::kChar).to(device_), wide({40, (width + 63) / 64}))};
  return [formats, new_rows = wide({5, width}), chosen = ids({rows}, 40), gathered = wide({3, rows, width}),
          parts = narrow({3, 33, width})](Backend& backend) {
    OpResults results;
    for (int64_t i = 0; const StoredTensor& stored : formats) {
      backend.widen({stored, new_rows, 34}, {chosen}, 3, results.emplace_back(gathered[i].clone()));
      backend.widen({stored, new_rows, 34}, {.first = 7}, 1, results.emplace_back(parts[i++].clone()));
    }
    return results;
  };
}

OpCase OpCases::norm(int64_t rows, int64_t width, bool is_rms, Write write) const {
  const NormWeights weights{wide({width}), is_rms ? Tensor() : wide({width}), is_rms ? 0.5F : 1e-5F};
  return [=, type = type_, input = wide({rows, width}).mul_(4).add_(2), gradient = narrow({rows, width}),
          input_gradient = wide({rows, width}), gamma = wide({width}), beta = wide({width})](Backend& backend) {
    const Tensor normed = backend.layer_norm(input, weights, type);
    backend.layer_norm_backward(input, weights, gradient, input_gradient, write, gamma, is_rms ? Tensor() : beta);
    return OpResults{normed, input_gradient, gamma, beta};
  };
}

OpCase OpCases::add_and_norm(int64_t rows, int64_t width, bool is_rms, bool has_wide_gradient) const {
  constexpr Dropout kDropout{.rate = 0.3, .key = 0xfedcba9876543210U, .token_offset = 77};
  const NormWeights weights{wide({width}), is_rms ? Tensor() : wide({width}), is_rms ? 0.5F : 1e-5F};
  const Tensor sum_gradient = wide({rows, width});
  const Tensor gradient = has_wide_gradient ? sum_gradient : narrow({rows, width});
  return
      [=, bias = wide({width}), branch = narrow({rows, width}), stream = wide({rows, width}), sum = wide({rows, width}),
       branch_gradient = narrow({rows, width}), sums = wide({3, width})](Backend& backend) {
        const Tensor normed = backend.add_and_norm({.bias = bias, .dropout = kDropout}, branch, stream, sum, weights);
        backend.add_and_norm_backward(stream, weights, gradient, sum_gradient,
                                      has_wide_gradient ? Write::kReplace : Write::kAdd, sums[0], sums[1],
                                      {kDropout, branch_gradient, sums[2]});
        return OpResults{sum, normed, sum_gradient, sums, branch_gradient};
      };
}

AttentionScoring OpCases::scoring(const Heads& heads) const {
  const int64_t distances = 2 * heads.farthest + 1;
  AttentionScoring scoring{heads.is_scaled};
  if (heads.positions == Positions::kBuckets)
    scoring.bias = {wide({6, heads.count}), ids({distances}, 6), wide({6, heads.count})};
  if (heads.positions == Positions::kRelative) {
    const Tensor tables = wide({4, distances, heads.depth});
    scoring.relative = {tables[0], tables[1], tables[2], tables[3]};
  }
  return scoring;
}

// Queries, keys and values are ranges of columns, as in a layer.
OpCase OpCases::attention(const Sentences& sentences, const Heads& heads) const {
  const int64_t width = heads.count * heads.depth;
  const int64_t rows = sentences.query_offsets.back();
  const auto three = [&] {
    const auto keys_and_values = narrow({sentences.key_offsets.back(), 2 * width}).chunk(2, 1);
    return QueryKeyValue{narrow({rows, 2 * width}).chunk(2, 1)[1], keys_and_values[0], keys_and_values[1]};
  };
  const QueryKeyValue input = three();
  if (!heads.is_scaled) input.queries.mul_(0.25);  // Else nearly all weight would be on one key.
  const Tensor sums = wide({3, width});
  AttentionLayout layout{{},
                         {},
                         heads.count,
                         sentences.causal,
                         sentences.dropout,
                         upload(sentences.query_offsets, device_),
                         upload(sentences.key_offsets, device_),
                         nullptr,
                         scoring(heads),
                         {sums[0], sums[1], sums[2]}};
  std::optional<Rotation> turn;
  if (heads.positions >= Positions::kRotary)
    turn = {wide({9, heads.depth}).mul_(0.6), ids({rows}, 9), heads.positions == Positions::kRotaryInterleaved};
  return [=, gradients = three(), context_gradient = narrow({rows, width}),
          before = sums.clone()](Backend& backend) mutable {
    layout.query_offsets = sentences.query_offsets;
    layout.key_offsets = sentences.key_offsets;
    const Attended attended = turn ? backend.rotary_attention(input, layout, *turn) : backend.attention(input, layout);
    if (turn) backend.rotary_attention_backward(input, layout, *turn, attended.saved, context_gradient, gradients);
    if (!turn) backend.attention_backward(input, layout, attended.saved, context_gradient, gradients);
    OpResults results{attended.context, gradients.queries, gradients.keys, gradients.values, sums, before};
    const auto& [keys, values, key_gradient, value_gradient] = layout.scoring.relative;
    for (const Tensor& table : {key_gradient, value_gradient, layout.scoring.bias.table_gradient}) {
      if (table.defined()) results.push_back(table);
    }
    return results;
  };
}

OpCase OpCases::cached_attention(int64_t rows, int64_t visible, int64_t cached, const Heads& heads) const {
  const int64_t width = heads.count * heads.depth;
  const AttentionScoring by = scoring(heads);
  const Tensor counts = by.depends_on_distance() ? ids({rows}, 1).add_(visible) : ids({rows}, visible).add_(1);
  return [=, queries = narrow({rows, 3 * width}).narrow(1, 0, width), cache = narrow({cached, 2 * width}),
          places = ids({rows, visible}, cached)](Backend& backend) {
    return OpResults{backend.cached_attention(queries, cache, {places, counts}, heads.count, by)};
  };
}

OpCase OpCases::cross_entropy(int64_t rows, int64_t classes, int64_t padding, LossOptions options) const {
  const bool is_paired = options.consistency > 0;
  OpResults results{number(1), wide({classes}).mul_(0.01)};
  for (int pass = 0; pass < (is_paired ? 2 : 1); ++pass)
    results.push_back(narrow({rows, classes + padding}).mul_(is_paired ? 2 : 10).add_(is_paired ? 3 : 100));
  const Tensor labels = ids({rows}, classes);
  labels[rows - 1].fill_(-1);  // A filler's.
  return [=, bias = wide({classes})](Backend& backend) {
    if (is_paired) backend.paired_cross_entropy(results[2], results[3], bias, labels, options, results[1], results[0]);
    if (!is_paired) backend.cross_entropy(results[2], bias, labels, options, results[1], results[0]);
    return options.gradient_scale == 0 ? OpResults{results[0], results[1]} : results;
  };
}

OpCase OpCases::top_tokens(int64_t rows, int64_t classes, int64_t padding, int64_t count, Draws draws) const {
  return [draws, logits = wide({rows, classes + padding}).mul_(3), bias = wide({classes}),
          top = RankedTokens{ids({rows, count}, 1), wide({rows, count})}](Backend& backend) {
    if (draws.keys.empty()) backend.top_tokens(logits, bias, top);
    if (!draws.keys.empty()) backend.draw_tokens(logits, bias, draws, top);
    return OpResults{top.ids, top.log_probabilities};
  };
}

// Two sentences go from three hypotheses each to four.
OpCase OpCases::advance_beams() const {
  const Hypotheses last{.scores = wide({6}), .prefixes = {ids({6, 3}, 50)}};
  const Hypotheses next{ids({8}, 1), ids({8}, 1), wide({8}), {ids({8, 4}, 1), ids({8}, 1)}};
  return [=, rank = top_tokens(6, 133, 3, 5)](Backend& backend) {
    const OpResults top = rank(backend);
    backend.advance_beams(last, {top[0], top[1]}, {2, 40, 7}, next);
    return OpResults{next.parents, next.tokens, next.scores, next.prefixes.rows, next.prefixes.counts};
  };
}

OpCase OpCases::adam(int64_t count, int64_t short_parts, bool overflows) const {
  const Tensor weights = wide({count});
  const AdamBuffers whole{weights,      wide({count}), wide({count}), wide({count}).abs_(), weights.to(type_).clone(),
                          wide({count})};
  if (overflows) whole.gradients[0].fill_(HUGE_VAL);
  std::vector<AdamBuffers> parts;
  for (int64_t i = 0; i <= short_parts; ++i) {
    const auto part = [&](const Tensor& all) { return all.slice(0, 16 * i, i < short_parts ? 16 * (i + 1) : count); };
    parts.push_back({part(whole.weights), part(whole.gradients), part(whole.first_moments), part(whole.second_moments),
                     part(whole.copy), part(whole.average)});
  }
  // Its weights only have followers.
  const Tensor fixed = wide({count});
  const AdamBuffers followed = parts.emplace_back(AdamBuffers{
      .weights = fixed, .copy = overflows ? fixed.to(type_).clone() : narrow({count}), .average = wide({count})});
  return [=, squares = number(0)](Backend& backend) {
    backend.sum_of_squares(whole.gradients, squares);
    backend.adam(parts, {2, 0.1, 0.6, 0.7, 1e-3, 0.3, 0.4}, {squares, 0.5, 20});
    return OpResults{whole.weights,    whole.copy,    whole.first_moments, whole.second_moments, whole.average,
                     followed.weights, followed.copy, followed.average,    squares.reciprocal(), whole.gradients};
  };
}

// As training runs it: in the model's precision, on batches of matrices. With a scale of 0 there are no weights.
OpCase OpCases::muon(const std::vector<std::array<int64_t, 2>>& shapes, double weight_scale, bool overflows) const {
  std::vector<MuonMatrix> matrices;
  OpResults results;
  for (const auto& shape : shapes) {
    MuonMatrix& matrix = matrices.emplace_back(MuonMatrix{.gradients = wide(shape)});
    if (weight_scale == 0) continue;
    results.push_back(matrix.weights = wide(shape).mul_(weight_scale));
    results.push_back(matrix.momentum = wide(shape));
  }
  for (const MuonMatrix& matrix : matrices) results.push_back(matrix.gradients);
  const Tensor workspace = wide({1, 2 * muon::workspace_floats(shapes[0][0], shapes[0][1], type_)});
  return [=, type = type_, step = clip(overflows)](Backend& backend) {
    backend.muon(matrices, {0.3, 0.9, 0.1, type, workspace}, step);
    return results;
  };
}

// The second buffer has float32 weights, and the third float32 moments. Every backend draws the same noise, so only a
// number that lies on a border is rounded otherwise.
OpCase OpCases::compact_steps(const std::vector<int64_t>& counts, bool overflows) const {
  using enum NumberFormat;
  std::vector<CompactBuffers> all;
  for (const int64_t count : counts) {
    const uint64_t i = all.size();
    const Tensor spread = draw_({count}).mul_(3).exp_();
    all.push_back({stored_as(i == 1 ? kFloat32 : kBfloat16, draw_({count}), device_).values,
                   draw_({count}).mul_(spread).to(device_),
                   stored_as(i == 2 ? kFloat32 : kSignedMoment, draw_({count}).mul_(spread), device_),
                   stored_as(i == 2 ? kFloat32 : kUnsignedMoment, spread.square(), device_), 0xfedcba9876543210U + i});
  }
  return [all, update = wide({counts[0]}), step = clip(overflows)](Backend& backend) {
    backend.compact_step(StepPart::kMomentum, all, {.beta_1 = 0.3}, step);
    backend.compact_step(StepPart::kAdam, all, {2, 0.1, 0.9, 0.98, 1e-3, 0.3}, step);
    all[0].gradients.copy_(update);
    backend.compact_step(StepPart::kApply, all, {.learning_rate = 0.1, .weight_decay = 0.2}, step);
    OpResults results;
    for (const CompactBuffers& each : all)
      results.insert(results.end(),
                     {each.weights, root_of_moments(each.first_moments), root_of_moments(each.second_moments)});
    for (const CompactBuffers& each : all) results.push_back(each.gradients);
    return results;
  };
}

// The first block and a half rest, then half a block has only its momentum, of which some runs out.
OpCase OpCases::resting_steps() const {
  using enum NumberFormat;
  constexpr int64_t kCount = 3 * kMomentBlock;
  const Tensor gradients = draw_({kCount});
  const Tensor first = draw_({kCount});
  const Tensor second = draw_({kCount}).abs_().add_(1);
  gradients.slice(0, 0, 2 * kMomentBlock).zero_();
  first.slice(0, 0, 3 * kMomentBlock / 2).zero_();
  first.slice(0, 0, 7 * kMomentBlock / 4).mul_(1e-3);
  const auto own = [&](const Tensor& values) { return values.to(device_).clone(); };
  const AdamBuffers plain{wide({kCount}), own(gradients), own(first), own(second)};
  const CompactBuffers compact{wide({kCount}), own(gradients), stored_as(kSignedMoment, first, device_),
                               stored_as(kUnsignedMoment, second, device_)};
  return [=, step = clip(/*overflows=*/false)](Backend& backend) {
    const AdamParams params{50, 0.1, 0.9, 0.98, 1e-3, 0.3, 0, /*lets_rest=*/true};
    backend.adam({&plain, 1}, params, step);
    backend.compact_step(StepPart::kAdam, {&compact, 1}, params, step);
    return OpResults{plain.weights, plain.first_moments.sign(), plain.second_moments, compact.weights,
                     root_of_moments(compact.second_moments)};
  };
}

}  // namespace nmt
