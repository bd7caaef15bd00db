#include "io/parallel_files.h"

#include <map>

#include "base/error.h"
#include "base/nearest_name.h"

namespace nmt {
namespace {

bool has_memory_ending(const Path& file) {
  const PairFormat format = format_of(file);
  return format == PairFormat::kTmx || format == PairFormat::kXliff || format == PairFormat::kPo;
}

}  // namespace

std::string file_ending(const Path& file) {
  const std::string last = ascii_lowercase(file.extension());
  return last == ".gz" || last == ".zst" ? ascii_lowercase(file.stem().extension()) : last;
}

PairFormat format_of(const Path& file) {
  using enum PairFormat;
  static const std::map<std::string, PairFormat> kByEnding = {
      {".tsv", kTsv},      {".csv", kCsv},    {".jsonl", kJsonl}, {".ndjson", kJsonl},   {".json", kJsonl},
      {".tmx", kTmx},      {".xlf", kXliff},  {".xliff", kXliff}, {".sdlxliff", kXliff}, {".mqxliff", kXliff},
      {".mxliff", kXliff}, {".txlf", kXliff}, {".po", kPo},       {".pot", kPo}};
  const auto found = kByEnding.find(file_ending(file));
  return found != kByEnding.end() ? found->second : kOther;
}

bool ParallelFiles::is_memory() const { return is_one_file() && has_memory_ending(source); }

ParallelFiles pair_files(const Path& source, const Path& target) {
  if (source == target && format_of(source) != PairFormat::kOther) return {source};
  if (!target.empty() && (has_memory_ending(source) || has_memory_ending(target)))
    throw UserError(
        "a TMX, XLIFF or PO file holds both languages, so '{}' can't be paired with '{}'. Name it for both sides.",
        source.string(), target.string());
  return {source, target};
}

}  // namespace nmt
