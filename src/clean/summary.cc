#include "clean/summary.h"

#include <algorithm>

#include "base/json.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "clean/rejected_table.h"

namespace nmt {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CleaningSummary::Reason, count, description, source, target)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CleaningSummary, pairs, reasons, notes, file_sizes)

namespace {

constexpr const char* kSummaryFile = "cleaning.json";

std::string start_of_example(const std::string& line) {
  constexpr size_t kLongest = 100;  // Bytes.
  const size_t end = utf8::boundary_from(line, kLongest);
  return utf8::encode(utf8::decode(line.substr(0, end))) + (end < line.size() ? "…" : "");
}

}  // namespace

std::optional<CleaningSummary> CleaningSummary::beside(const ParallelFiles& files) {
  try {
    const Path path = files.source.parent_path() / kSummaryFile;
    if (files.is_one_file() || !is_regular_file(path)) return std::nullopt;
    auto summary = parse_json(read_file(path, kMaxSettingsBytes)).get<CleaningSummary>();
    const auto is_its_own = [&](const Path& file) { return summary.file_sizes.at(file.filename()) == file_size(file); };
    return is_its_own(files.source) && is_its_own(files.target) ? std::optional(std::move(summary)) : std::nullopt;
  } catch (const std::exception&) {  // It is another's, or damaged. Then the text counts as unchecked.
    return std::nullopt;
  }
}

void CleaningSummary::count(const TextPair& pair, Fault fault) {
  ++pairs;
  if (fault == Fault::kNone) return;
  Reason& reason = reasons[words_for(fault).reason];
  if (reason.count == 0)
    reason = {0, words_for(fault).description, start_of_example(pair.source), start_of_example(pair.target)};
  ++reason.count;
}

std::string CleaningSummary::headline() const {
  int64_t rejected = 0;
  for (const auto& entry : reasons) rejected += entry.second.count;
  if (rejected == 0) return fmt::format("of {}, none is left out", count_of(pairs, "pair"));
  return fmt::format("{} of {} ({:.1f}%) are left out, and listed in {}", format_count(rejected),
                     count_of(pairs, "pair"), 100 * ratio(rejected, pairs), kRejectedFile);
}

std::vector<CleaningSummary::Reason> CleaningSummary::reasons_by_count() const {
  std::vector<Reason> sorted;
  sorted.reserve(reasons.size());
  for (const auto& entry : reasons) sorted.push_back(entry.second);
  std::ranges::stable_sort(sorted, std::greater<>(), &Reason::count);
  return sorted;
}

void CleaningSummary::log() const {
  log::info("Cleaning:    {}", headline());
  for (const Reason& reason : reasons_by_count()) {
    log::info("{:>12} {}, such as", format_count(reason.count), reason.description);
    log::info("               source: {}", reason.source);
    log::info("               target: {}", reason.target);
  }
  for (const std::string& note : notes) log::info("Note: {}", note);
}

void CleaningSummary::save(const std::vector<Path>& kept_files) {
  for (const Path& file : kept_files) file_sizes[file.filename()] = file_size(file);
  write_file(kept_files.front().parent_path() / kSummaryFile, dump_json(Json(*this), 2) + "\n");
}

}  // namespace nmt
