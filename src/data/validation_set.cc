#include "data/validation_set.h"

#include <algorithm>

#include "base/error.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

template <typename Read>
auto naming_key(std::string_view key, const Read& read) {
  try {
    return read();
  } catch (const UserError& error) {
    throw UserError("{}: {}", key, error.what());
  }
}

std::vector<std::string> read_side(const Path& file, std::string_view key) {
  return naming_key(key, [&] { return read_text_lines(file); });
}

// `key` is the start of the keys that name the files.
void read_one_file(ValidationSet& set, const std::string& key) {
  const Path& file = set.files.source;
  PairReader reader(set.files);
  InvalidLines invalid;
  int64_t bytes = 0;
  for (TextPair pair; reader.next(pair);) {
    if (!pair.has_two_columns) refuse_columns(file, reader.line(), pair.source, key + "labels_file");
    invalid.check(pair.source + "\t" + pair.target, reader.line());
    bytes += static_cast<int64_t>(pair.source.size() + pair.target.size() + sizeof pair);
    if (bytes > kGiB)
      throw UserError("'{}' is larger than 1 GiB, the limit for a validation set. Take a part of it.", file.string());
    set.sources.push_back(pair.source);
    set.references.push_back(pair.target);
  }
  if (invalid.count() > 0) invalid.refuse(file);
}

ValidationSet load_set(const ValidationFiles& named) {
  const ParallelFiles& files = named.files;
  const std::string key = !named.is_configured            ? "--"
                          : named.name == kDefaultSetName ? "data.eval_"
                                                          : fmt::format("data.eval_sets.{}.", named.name);
  ValidationSet set{.name = named.name, .files = files, .keys = key};
  if (files.is_one_file()) {
    naming_key(key + "features_file", [&] { read_one_file(set, key); });
  } else {
    refuse_columns_as_sides(files);
    set.sources = read_side(files.source, key + "features_file");
    set.references = read_side(files.target, key + "labels_file");
  }
  make_parallel(files.source, set.sources, files.file_of_targets(), set.references);
  for (const Path& file : named.more_references) {
    std::vector<std::string> sources = set.sources;
    make_parallel(files.source, sources, file, set.more_references.emplace_back(read_side(file, key + "labels_file")));
    set.more_references.back().resize(set.sources.size());
  }
  if (std::ranges::all_of(set.sources, utf8::is_blank))
    throw UserError("'{}' is empty but for blank lines. It should hold one sentence a line.", files.source.string());
  return set;
}

}  // namespace

bool ValidationSet::is_blank(size_t line) const {
  return utf8::is_blank(sources[line]) && utf8::is_blank(references[line]);
}

std::vector<std::vector<std::string>> ValidationSet::all_references() const {
  std::vector<std::vector<std::string>> all = more_references;
  all.insert(all.begin(), references);
  return all;
}

std::string ValidationSet::fingerprint(uint64_t key) const {
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!is_blank(i)) key = derive_key(derive_key(derive_key(key, i), sources[i]), references[i]);
  }
  for (const auto& translation : more_references) {
    for (const std::string& line : translation) key = line.empty() ? key : derive_key(key, line);
  }
  return fmt::format("{:016x}", key);
}

std::vector<ValidationSet> load_validation_sets(const DataConfig& data) {
  if (data.eval_sets.empty())
    throw UserError(
        "data.eval_features_file is missing. Evaluation needs it: set it to a text file with one sentence a line, "
        "or train without --with_eval.");
  std::vector<ValidationSet> sets;
  std::ranges::transform(data.eval_sets, std::back_inserter(sets), load_set);
  return sets;
}

ValidationFiles DataConfig::validation_files(const std::string& name, const Path& source,
                                             const std::vector<Path>& references) const {
  ValidationFiles set{pair_files(source, references.empty() ? Path() : references.front()),
                      {references.begin() + (references.empty() ? 0 : 1), references.end()},
                      name};
  set.files.reading = reading;
  return set;
}

}  // namespace nmt
