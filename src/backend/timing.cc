#include "backend/timing.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <cstdlib>

#include "base/error.h"
#include "base/liveness.h"
#include "base/random.h"
#include "runtime/cuda.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

using Round = std::function<void(Backend&)>;

// Each method makes the inputs of one group for a small micro-batch, and returns what a layer does with them.
class Rounds {
 public:
  Rounds(const BackendUse& use, const OpShapes& shapes) : device_(use.device), type_(use.type), shapes_(shapes) {}

  Round of(OpGroup group) const {
    constexpr std::array kByGroup = {&Rounds::gemm,     &Rounds::embedding, &Rounds::pointwise,
                                     &Rounds::norm,     &Rounds::attention, &Rounds::loss,
                                     &Rounds::decoding, &Rounds::optimizer, &Rounds::relu};
    return (this->*kByGroup.at(static_cast<size_t>(group)))();
  }

 private:
  static constexpr int32_t kLength = 28;
  static constexpr int64_t kSentences = 72;
  static constexpr int64_t kTokens = kSentences * kLength;
  static constexpr Dropout kMask{.rate = 0.1};

  Tensor wide(at::IntArrayRef shape) const { return at::empty(shape, device_).uniform_(); }
  Tensor narrow(at::IntArrayRef shape) const { return wide(shape).to(type_); }
  Tensor ids(at::IntArrayRef shape, int64_t bound) const { return wide(shape).mul_(bound - 1).to(at::kInt); }
  int64_t padded_classes() const { return (shapes_.classes + 63) / 64 * 64; }

  Round gemm() const {
    return [input = narrow({kTokens, shapes_.width}), weight = narrow({shapes_.ffn_width, shapes_.width}),
            gradient = wide({shapes_.ffn_width, shapes_.width})](Backend& backend) {
      const Tensor output = backend.matmul(input, weight.t());
      backend.matmul(output, weight);
      backend.gemm(output.t(), input, gradient, Write::kAdd);
    };
  }

  // More tokens than the others, since a pass costs little while its tensors fit the GPU's cache.
  Round relu() const {
    return [input = narrow({4 * kTokens, shapes_.width}), weights = narrow({2, shapes_.ffn_width * shapes_.width}),
            hidden = narrow({2, 4 * kTokens, shapes_.ffn_width}), bias = wide({2, shapes_.ffn_width}),
            bias_copy = narrow({shapes_.ffn_width})](Backend& backend) {
      const int64_t width = hidden.size(2);
      const Pointwise step{bias[0], Activation::kRelu, {}, false, bias_copy, backend.new_relu_mask(input, width)};
      backend.linear(input, weights[0].view({width, -1}), step, {}, hidden[0]);
      backend.gemm_through_relu(input, weights[1].view({-1, width}), step, hidden[0], hidden[1], bias[1]);
    };
  }

  Round embedding() const {
    return [table = wide({kTokens, shapes_.width}), tokens = ids({kTokens}, kTokens)](Backend& backend) {
      backend.embed_backward(backend.embed(table, tokens, 1, table, tokens), tokens, 0, table);
    };
  }

  Round pointwise() const {
    return [values = narrow({2, kTokens, shapes_.ffn_width}), bias = wide({2, shapes_.ffn_width})](Backend& backend) {
      const Pointwise step{bias[0], Activation::kRelu, kMask};
      backend.activate(step, values[0], {}, values[0]);
      backend.activate_backward(step, values[0], values[1], values[1], bias[1]);
    };
  }

  Round norm() const {
    return [stream = wide({3, kTokens, shapes_.width}), branch = narrow({kTokens, shapes_.width}),
            vectors = wide({6, shapes_.width})](Backend& backend) {
      const NormWeights weights{vectors[0], vectors[1]};
      const Tensor normed =
          backend.add_and_norm({.bias = vectors[2], .dropout = kMask}, branch, stream[0], stream[1], weights);
      backend.add_and_norm_backward(stream[1], weights, normed, stream[2], Write::kAdd, vectors[3], vectors[4],
                                    {kMask, branch, vectors[5]});
    };
  }

  Round attention() const {
    std::vector<int32_t> offsets;
    for (int32_t offset = 0; offset <= kTokens; offset += kLength) offsets.push_back(offset);
    return [offsets, on_device = upload(offsets, device_), shapes = shapes_,
            values = narrow({6, kTokens, shapes_.heads * shapes_.depth})](Backend& backend) {
      const AttentionLayout layout{offsets, offsets, shapes.heads, false, kMask, on_device, on_device};
      const QueryKeyValue input{values[0], values[1], values[2]};
      const Attended attended = backend.attention(input, layout);
      backend.attention_backward(input, layout, attended.saved, attended.context, {values[3], values[4], values[5]});
    };
  }

  Round loss() const {
    const int64_t rows = std::clamp<int64_t>((int64_t{1} << 24U) / shapes_.classes, 1, kTokens);
    return [logits = narrow({rows, padded_classes()}), bias = wide({shapes_.classes}),
            gradient = wide({shapes_.classes}), labels = ids({rows}, shapes_.classes), sum = wide({}).to(at::kDouble)](
               Backend& backend) { backend.cross_entropy(logits, bias, labels, {0.1, 1}, gradient, sum); };
  }

  Round decoding() const {
    constexpr int64_t kHypotheses = 4 * kSentences;
    const int64_t width = shapes_.heads * shapes_.depth;
    return [queries = narrow({kHypotheses, width}), cache = narrow({kTokens, 2 * width}), shapes = shapes_,
            visible = CacheRows{ids({kHypotheses, kLength}, kTokens), ids({kHypotheses}, 1).add_(kLength)},
            logits = wide({kHypotheses, padded_classes()}), bias = wide({shapes_.classes}),
            top = RankedTokens{ids({kHypotheses, 3}, 1), wide({kHypotheses, 3})}](Backend& backend) {
      backend.cached_attention(queries, cache, visible, shapes.heads, {});
      backend.top_tokens(logits, bias, top);
    };
  }

  Round optimizer() const {
    return
        [values = wide({4, 4 * shapes_.ffn_width * shapes_.width}), sum = wide({}).to(at::kDouble)](Backend& backend) {
          const AdamBuffers buffers{values[0], values[1], values[2], values[3]};
          backend.sum_of_squares(buffers.gradients, sum);
          backend.adam({&buffers, 1}, {1, 1e-3, 0.9, 0.98, 1e-8}, {sum});
        };
  }

  c10::Device device_;
  at::ScalarType type_;
  OpShapes shapes_;
};

// Empty if the user has none.
Path cache_folder() {
  if (const char* own = std::getenv("NMT_TRAIN_CACHE")) return own;
  if (const char* all = std::getenv("XDG_CACHE_HOME")) return Path(all) / "nmt-train";
  const char* home = std::getenv("HOME");
  return home != nullptr ? Path(home) / ".cache/nmt-train" : Path();
}

bool is_timing_off() {
  const std::string_view setting = std::getenv("NMT_TRAIN_TIMING") != nullptr ? std::getenv("NMT_TRAIN_TIMING") : "1";
  if (setting != "0" && setting != "1") throw UserError("NMT_TRAIN_TIMING is '{}'. Give 0 or 1.", setting);
  return setting == "0";
}

}  // namespace

BackendTimer::BackendTimer(BackendUse use, double seconds) : use_(std::move(use)), seconds_left_(seconds) {
  if (is_timing_off()) use_.timed_on.reset();
  if (!use_.timed_on || cache_folder().empty()) return;
  const auto [width, heads, depth, ffn_width, classes] = *use_.timed_on;
  const std::string what =
      fmt::format("{} {} {} {} {} {} {} {}", use_.device.is_cpu() ? "" : cuda::name_of(use_.device.index()),
                  cuda::driver_version(), c10::toString(use_.type), width, heads, depth, ffn_width, classes);
  cache_file_ = cache_folder() / fmt::format("timings/{:016x}.json", hash_bytes(what, file_stamp("/proc/self/exe")));
  std::error_code unreadable;
  const Json stored = is_regular_file(cache_file_, unreadable) ? parse_json(read_file(cache_file_)) : Json();
  if (stored.is_object() && stored.contains("checksum") && !fails_checksum(stored)) known_ = stored;
  known_.erase("checksum");
}

// The best of a few rounds. The first one loads the kernels.
std::optional<double> BackendTimer::measure(const std::function<void()>& round) {
  constexpr int kRounds = 4;
  double best = HUGE_VAL;
  for (int i = 0; i < kRounds; ++i) {
    if (seconds_left_ <= 0) return std::nullopt;
    liveness::tick();
    const Stopwatch stopwatch;
    round();
    if (!use_.device.is_cpu()) at::accelerator::synchronizeDevice(use_.device.index());
    best = std::min(best, stopwatch.seconds());
    seconds_left_ -= stopwatch.seconds();
  }
  return best;
}

std::optional<Timings> BackendTimer::compare(OpGroup group, Backend& fast, Backend& reference) {
  if (!use_.timed_on || (group == OpGroup::kGemm && sums_in_float16(use_.type))) return std::nullopt;
  const std::string key = fmt::format("{}: {}", kOpGroupNames.at(static_cast<size_t>(group)), fast.name());
  const double margin = group == OpGroup::kRelu ? 0 : Timings().margin;  // Leaving it out takes no more memory.
  if (known_.contains(key)) {
    // Another program may have had the GPU then, so a verdict for the reference has to be earned at every start.
    if (const Timings stored{known_[key][0], known_[key][1], margin}; !stored.favour_reference()) return stored;
  }
  const bool is_declined = (group == OpGroup::kAttention && !fast.supports_attention(use_.timed_on->depth, {})) ||
                           (group == OpGroup::kNorm && !fast.supports_norm(use_.timed_on->width)) ||
                           (group == OpGroup::kDecoding && !fast.supports_cached_attention(use_.timed_on->depth, {})) ||
                           (group == OpGroup::kRelu && !fast.fuses_relu_backward(use_.timed_on->ffn_width, use_.type));
  if (is_declined || seconds_left_ <= 0) return std::nullopt;
  const ProfilerRange range("timing");
  std::optional<double> ours;
  std::optional<double> theirs;
  const bool fits = fits_in_memory([&, shapes = *use_.timed_on] {
    const Stopwatch stopwatch;
    const Round round = Rounds(use_, shapes).of(group);
    seconds_left_ -= stopwatch.seconds();
    ours = measure([&] { round(fast); });
    theirs = measure([&] { round(reference); });
  });
  if (!fits || !ours || !theirs) return std::nullopt;
  known_[key] = {*ours, *theirs, margin};
  try {
    if (!cache_file_.empty()) make_directories(cache_file_.parent_path());
    if (!cache_file_.empty()) replace_file(cache_file_, dump_with_checksum(known_));
  } catch (const std::runtime_error&) {  // The next start times them again.
    cache_file_.clear();
  }
  return Timings{*ours, *theirs, margin};
}

}  // namespace nmt
