#include "io/parallel_files.h"

#include <map>

#include "base/error.h"
#include "base/nearest_name.h"

namespace nmt {
namespace {

bool has_xml_ending(const Path& file) {
  return format_of(file) == PairFormat::kTmx || format_of(file) == PairFormat::kXliff;
}

}  // namespace

// Also before .gz or .zst.
PairFormat format_of(const Path& file) {
  using enum PairFormat;
  static const std::map<std::string, PairFormat> kByEnding = {
      {".tsv", kTsv},        {".csv", kCsv},       {".jsonl", kJsonl}, {".ndjson", kJsonl},
      {".json", kJsonl},     {".tmx", kTmx},       {".xlf", kXliff},   {".xliff", kXliff},
      {".sdlxliff", kXliff}, {".mqxliff", kXliff}, {".mxliff", kXliff}};
  const std::string last = ascii_lowercase(file.extension());
  const auto found = kByEnding.find(last == ".gz" || last == ".zst" ? ascii_lowercase(file.stem().extension()) : last);
  return found != kByEnding.end() ? found->second : kOther;
}

bool ParallelFiles::is_memory() const { return is_one_file() && has_xml_ending(source); }

ParallelFiles pair_files(const Path& source, const Path& target) {
  if (source == target && format_of(source) != PairFormat::kOther) return {source};
  if (!target.empty() && (has_xml_ending(source) || has_xml_ending(target)))
    throw UserError(
        "a TMX or XLIFF file holds both languages, so '{}' can't be paired with '{}'. Name it for both sides.",
        source.string(), target.string());
  return {source, target};
}

}  // namespace nmt
