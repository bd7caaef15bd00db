#include "clean/survey.h"

#include "base/parallel.h"
#include "base/utf8.h"

namespace nmt {

void NoiseSurvey::add(const TextPair& pair) {
  lengths_.add(pair);
  if (!copies_are_dropped_ || utf8::trim(pair.source) != utf8::trim(pair.target)) sample_.offer(pair);
}

std::optional<Stretch> NoiseSurvey::longest_slip(const ParallelFiles& files, int threads) const {
  std::vector<Stretch> slips = find_stretches(lengths_, files, threads);
  std::erase_if(slips, [](const Stretch& each) { return each.is_in_step(); });
  if (slips.empty()) return std::nullopt;
  return std::ranges::max(slips, {}, &Stretch::rows);
}

Suspects NoiseSurvey::count_suspects(int threads) const {
  if (sample_.pairs().empty()) return {};
  const Judge judge(sample_, threads);
  std::vector<const TextPair*> pairs;
  for (const auto& entry : sample_.pairs()) pairs.push_back(&entry.second);
  std::vector<Fault> faults(pairs.size());
  parallel_for(pairs.size(), threads, [&](size_t i) { faults[i] = judge.fault_of(*pairs[i]); });
  const int64_t copies = std::ranges::count(faults, Fault::kCopy);
  return {std::ssize(faults), copies, std::ssize(faults) - copies - std::ranges::count(faults, Fault::kNone)};
}

}  // namespace nmt
