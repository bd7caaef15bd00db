#include "cli/bleu_command.h"

#include "base/line_reader.h"
#include "base/log.h"
#include "formats/metrics_log.h"
#include "text/bootstrap.h"
#include "text/pair_reader.h"
#include "text/references.h"

namespace nmt {
namespace {

// Blank lines past the end of the shortest are dropped.
std::vector<Lines> read_parallel_files(const std::vector<Path>& files) {
  std::vector<Lines> texts;
  for (const Path& file : files) {
    texts.push_back(read_text_lines(file));
    for (size_t i = 0; i + 1 < texts.size(); ++i) make_parallel(files[i], texts[i], file, texts.back());
  }
  return texts;
}

}  // namespace

std::string run_bleu(const CommandLine& command) {
  std::vector<Path> files = command.predictions_files;
  files.insert(files.end(), command.labels_files.begin(), command.labels_files.end());
  const std::vector<Lines> texts = read_parallel_files(files);
  const size_t systems = command.predictions_files.size();
  const References references({texts.begin() + static_cast<ptrdiff_t>(systems), texts.end()});
  if (command.metric == "bleu") {
    references.warn_if_unspaced(command.scoring.tokenize, "--tokenize");
  } else if (command.scoring.tokenize != BleuTokenizer::k13a) {
    log::info("Note: --tokenize has no effect on chrF.");
  }

  const Metric metric(command.metric, command.scoring);
  const auto event_for = [&](double score) {
    return Event{
        "score",
        {{"metric", command.metric}, {"score", score}, {"signature", metric.signature(command.labels_files.size())}}};
  };
  if (systems == 1)
    return event_for(metric.score(references.comparable(texts.front()), references.all())).to_json() + "\n";

  std::vector<std::vector<LineCounts>> counts(systems);
  for (size_t i = 0; i < systems; ++i) counts[i] = metric.count(references.comparable(texts[i]), references.all());
  const auto results = compare_systems(metric, counts, command.run.seed.value_or(kDefaultSeed));
  std::string lines;
  for (size_t i = 0; i < systems; ++i) {
    Event event = event_for(results[i].score);
    event.fields.insert(event.fields.end(),
                        {{"file", files[i].string()}, {"mean", results[i].mean}, {"ci", results[i].half_interval}});
    if (i > 0) {
      event.fields.emplace_back("p_value", results[i].p_value);
      log::info("'{}' scores {:+.2f} against '{}': {} (p = {:.3f}).", files[i].string(),
                results[i].score - results[0].score, files[0].string(),
                results[i].p_value < 0.05 ? "more than chance explains" : "that may be chance", results[i].p_value);
    }
    lines += event.to_json() + "\n";
  }
  return lines;
}

}  // namespace nmt
