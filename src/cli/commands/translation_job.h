#pragma once

#include "base/progress_bar.h"
#include "cli/commands/trained_model.h"
#include "eval/notice_log.h"

namespace nmt {

// One run of infer: its model and the client's words, its progress, and what it has to say at the end.
class TranslationJob {
 public:
  TranslationJob(const Config& config, const RunOptions& options, const Path& features_file);

  const TrainedModel& trained() const { return trained_; }
  const TranslateOptions& options() const { return options_; }
  // Reads the glossary and the memory of `files`, in the languages of `options`.
  void follow_client(const InferConfig& files, const ReadOptions& reading, const TranslateOptions& options);
  const ClientWords& client() const { return client_; }
  // As many as are sorted by length, and saved, together.
  size_t lines_in_a_block() const;

  // A `total` of 0 is unknown.
  void show_progress(int64_t total_lines) { progress_.emplace("Translating", total_lines); }

  // Throws Stopped once a StopSignal has come.
  std::vector<TranslatedLine> translate(std::span<const Example> lines, const TranslateOptions& options,
                                        const ClientWords& client);
  struct Stopped {};

  void report(bool with_time);

 private:
  TrainedModel trained_;
  TranslateOptions options_;
  ClientWords client_;
  BatchLimit batch_;
  NoticeLog notices_;
  std::optional<ProgressBar> progress_;
  int64_t lines_ = 0;
  int64_t exact_matches_ = 0;
  int64_t close_matches_ = 0;
  Stopwatch stopwatch_;
};

// infer, for an XLIFF or PO file.
void translate_bilingual_file(const Config& config, const RunOptions& options, const Path& features_file,
                              const Path& predictions_file, bool log_time);

}  // namespace nmt
