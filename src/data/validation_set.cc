#include "data/validation_set.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"
#include "base/utf8.h"
#include "text/pair_reader.h"

namespace nmt {
namespace {

std::vector<std::string> read_side(const Path& file, std::string_view key) {
  try {
    return read_text_lines(file);
  } catch (const UserError& error) {
    throw UserError("data.{}: {}", key, error.what());
  }
}

}  // namespace

bool ValidationSet::is_blank(size_t line) const {
  return utf8::is_blank(sources[line]) && utf8::is_blank(references[line]);
}

std::string ValidationSet::fingerprint(const ScoringConfig& scoring) const {
  uint64_t key = derive_key(static_cast<uint64_t>(scoring.tokenize), scoring.lowercase ? 1 : 0);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!is_blank(i)) key = derive_key(derive_key(derive_key(key, i), sources[i]), references[i]);
  }
  for (const auto& translation : more_references) {
    for (const std::string& line : translation) key = line.empty() ? key : derive_key(key, line);
  }
  return fmt::format("{:016x}", key);
}

ValidationSet load_validation_set(const DataConfig& data) {
  const ParallelFiles& files = data.eval_files;
  if (files.source.empty())
    throw UserError(
        "data.eval_features_file is missing. Evaluation needs it: set it to a text file with one sentence a line.");
  ValidationSet set{read_side(files.source, "eval_features_file")};
  if (files.is_tab_separated()) {
    set.references.resize(set.sources.size());
    for (size_t i = 0; i < set.sources.size(); ++i) {
      const TextPair pair = split_columns(set.sources[i]);
      if (!pair.has_two_columns) refuse_columns(files.source, static_cast<int64_t>(i) + 1, "eval");
      set.sources[i] = pair.source;
      set.references[i] = pair.target;
    }
  } else {
    set.references = read_side(files.target, "eval_labels_file");
  }
  make_parallel(files.source, set.sources, files.file_of_targets(), set.references);
  for (const Path& file : data.more_eval_references) {
    std::vector<std::string> sources = set.sources;
    make_parallel(files.source, sources, file, set.more_references.emplace_back(read_side(file, "eval_labels_file")));
    set.more_references.back().resize(set.sources.size());
  }
  if (std::ranges::all_of(set.sources, utf8::is_blank))
    throw UserError("'{}' is empty but for blank lines. It should hold one sentence a line.", files.source.string());
  return set;
}

}  // namespace nmt
