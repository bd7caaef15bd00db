#include "data/training_files.h"

#include "base/error.h"
#include "base/log.h"
#include "base/progress_bar.h"
#include "base/random.h"
#include "base/utf8.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

constexpr int64_t kLinesForOneBadLine = 100;  // Fewer bad lines are dropped; more are a fault of the whole file.

uint64_t stamp_training_file(const Path& file, std::string_view key) {
  if (is_pipe(file)) throw UserError("data.{} is read more than once, so it can't be a pipe. Save it to a file.", key);
  try {
    return file_stamp(file);
  } catch (const UserError& error) {
    throw UserError("data.{}: {}", key, error.what());
  }
}

std::string start_of_sentence(const std::string& text) { return utf8::abridged(text, 100); }

// So that a wrong column or direction is seen at once.
void show_first_pair(const ParallelFiles& files, const TextPair& pair) {
  log::note_once(fmt::format("the first pair of '{}' is\nsource: {}\ntarget: {}", files.source.string(),
                             start_of_sentence(pair.source), start_of_sentence(pair.target)));
}

int64_t check_part(const ParallelFiles& files, std::string_view labels, ProgressBar& progress) {
  PairReader reader(files);
  InvalidLines sources;
  InvalidLines targets;
  int64_t invalid = 0;
  int64_t malformed = 0;
  std::pair<int64_t, std::string> first_malformed;
  std::optional<TextPair> first;
  for (TextPair pair; reader.next(pair); progress.advance(1)) {
    const bool source_is_valid = sources.check(pair.source, reader.line());
    const bool target_is_valid = (files.is_one_file() ? sources : targets).check(pair.target, reader.line());
    if (!source_is_valid || !target_is_valid) ++invalid;
    if (!pair.has_two_columns && malformed++ == 0) first_malformed = {reader.line(), pair.source};
    if (!first && !utf8::is_blank(pair.source) && !utf8::is_blank(pair.target)) first = pair;
  }
  if (invalid * kLinesForOneBadLine > reader.pairs_read()) {
    if (sources.count() >= targets.count()) sources.refuse(files.source);
    targets.refuse(files.target);
  }
  if (malformed * kLinesForOneBadLine > reader.pairs_read())
    refuse_columns(files.source, first_malformed.first, first_malformed.second, labels);
  if (first) show_first_pair(files, *first);
  if (is_same_file(files.source, files.target))
    log::warning("'{}' is named for both sides, so the model learns to copy it. Check the file of translations.",
                 files.source.string());
  return reader.pairs_read();
}

}  // namespace

uint64_t stamp_training_files(const DataConfig& data) {
  if (data.train_files.empty())
    throw UserError("data.train_features_file is missing. Set it to a text file with one sentence a line.");
  uint64_t stamp = 0;
  for (const ParallelFiles& files : data.train_files) {
    stamp = derive_key(stamp, stamp_training_file(files.source, "train_features_file"));
    stamp = derive_key(stamp, files.is_one_file() ? 0 : stamp_training_file(files.target, "train_labels_file"));
    stamp = derive_key(derive_key(stamp, files.reading.fingerprint()),
                       files.prefixes.source + "\n" + files.prefixes.target);
  }
  return stamp;
}

int64_t check_training_files(const DataConfig& data, std::string_view labels) {
  stamp_training_files(data);
  ProgressBar progress("Checking the corpus", 0);
  int64_t lines = 0;
  for (const ParallelFiles& files : data.train_files) lines += check_part(files, labels, progress);
  return lines;
}

}  // namespace nmt
