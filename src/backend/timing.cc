#include "backend/timing.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <cstdlib>

#include "backend/op_cases.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/liveness.h"
#include "base/random.h"
#include "runtime/cuda.h"
#include "runtime/profiler_range.h"

namespace nmt {
namespace {

// What a layer does in one group, for a small micro-batch.
std::vector<OpCase> round_of(OpGroup group, const BackendUse& use, const OpShapes& shapes) {
  constexpr int32_t kLength = 28;
  constexpr int64_t kHypotheses = int64_t{4} * 72;
  constexpr int64_t kTokens = int64_t{72} * kLength;
  constexpr Dropout kMask{.rate = 0.1};
  const OpCases cases(use.device, use.type,
                      [&](at::IntArrayRef shape) { return at::empty(shape, use.device).uniform_(-1, 1); });
  const auto [width, heads, depth, ffn_width, classes] = shapes;
  const int64_t padding = (classes + 63) / 64 * 64 - classes;
  std::vector<int32_t> offsets;
  for (int32_t offset = 0; offset <= kTokens; offset += kLength) offsets.push_back(offset);
  switch (group) {
    case OpGroup::kGemm:
      return {cases.gemm({kTokens, width, ffn_width}, false, true, Write::kReplace),
              cases.gemm({kTokens, ffn_width, width}, false, false, Write::kReplace),
              cases.gemm({ffn_width, kTokens, width}, true, false, Write::kAdd)};
    case OpGroup::kEmbedding:
      return {cases.embedding(kTokens, width, kTokens)};
    case OpGroup::kPointwise:
      return {cases.pointwise(kTokens, ffn_width, {Activation::kRelu, kMask})};
    case OpGroup::kNorm:
      return {cases.add_and_norm(kTokens, width, /*is_rms=*/false, /*has_wide_gradient=*/false)};
    case OpGroup::kAttention:
      return {cases.attention({offsets, offsets, false, kMask}, {heads, depth})};
    case OpGroup::kLoss:
      return {cases.cross_entropy(std::clamp<int64_t>((int64_t{1} << 24U) / classes, 1, kTokens), classes, padding,
                                  {0.1, 1})};
    case OpGroup::kDecoding:
      return {cases.cached_attention(kHypotheses, 2 * int64_t{kLength}, kTokens, {heads, depth}),
              cases.top_tokens(kHypotheses, classes, padding, 3)};
    case OpGroup::kOptimizer:
      return {cases.adam(2 * ffn_width * width, 0, /*overflows=*/false)};
    case OpGroup::kRelu:  // More tokens than the others, since a pass costs little while its tensors fit the GPU's
                          // cache.
      return {cases.gemm_through_relu({4 * kTokens, width, ffn_width}, {})};
  }
  return {};
}

// Empty if the user has none.
Path cache_folder() {
  if (Path own = environment_variable("NMT_TRAIN_CACHE"); !own.empty()) return own;
  if (const Path all = environment_variable("XDG_CACHE_HOME"); !all.empty()) return all / "nmt-train";
  const Path home = environment_variable("HOME");
  return home.empty() ? home : home / ".cache/nmt-train";
}

bool is_timing_off() {
  const std::string setting = environment_variable("NMT_TRAIN_TIMING", "1");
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
    const std::vector<OpCase> cases = round_of(group, use_, shapes);
    const auto round = [&](Backend& backend) {
      for (const OpCase& each : cases) each(backend);
    };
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
