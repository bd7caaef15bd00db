#include "io/parallel_files.h"

#include "base/error.h"
#include "base/nearest_name.h"

namespace nmt {
namespace {

// Also before .gz or .zst.
bool has_extension(const Path& file, std::string_view extension) {
  const std::string last = ascii_lowercase(file.extension());
  return (last == ".gz" || last == ".zst" ? ascii_lowercase(file.stem().extension()) : last) == extension;
}

}  // namespace

bool ParallelFiles::is_tmx() const { return is_one_file() && has_extension(source, ".tmx"); }

ParallelFiles pair_files(const Path& source, const Path& target) {
  if (source == target && (has_extension(source, ".tsv") || has_extension(source, ".tmx"))) return {source};
  if (!target.empty() && (has_extension(source, ".tmx") || has_extension(target, ".tmx")))
    throw UserError("a TMX file holds both languages, so '{}' can't be paired with '{}'. Name it for both sides.",
                    source.string(), target.string());
  return {source, target};
}

}  // namespace nmt
