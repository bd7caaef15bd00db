#include "base/event.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "io/line_reader.h"
#include "io/pair_reader.h"
#include "scoring/bootstrap.h"
#include "scoring/references.h"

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

// One line of JSON for each file of predictions.
std::string run_bleu(const Arguments& given, const std::string& name, const ScoringConfig& wanted) {
  const std::vector<Path> labels = given.paths("labels_file");
  std::vector<Path> files = given.paths("predictions_file");
  files.insert(files.end(), labels.begin(), labels.end());
  const std::vector<Lines> texts = read_parallel_files(files);
  const size_t systems = files.size() - labels.size();
  std::optional<TagRemover> tags;
  if (given.has("placeholders")) tags.emplace(Masker(given.words.at("placeholders")));
  const References references({texts.begin() + static_cast<ptrdiff_t>(systems), texts.end()}, tags);
  const ScoringConfig scoring = references.fit(wanted);
  if (name == "bleu") {
    references.warn_if_unspaced(scoring.tokenize, "--tokenize");
  } else if (wanted.tokenize != BleuTokenizer::k13a) {
    log::info("Note: --tokenize has no effect on {}.", name == "ter" ? "TER" : "chrF");
  }
  if (name == "ter") references.warn_if_unspaced_for_ter();

  const Metric metric(name, scoring);
  const auto event_for = [&](double score) {
    return Event{"score", {{"metric", name}, {"score", score}, {"signature", metric.signature(labels.size())}}};
  };
  if (systems == 1)
    return event_for(metric.score(references.comparable(texts.front()), references.all())).to_json() + "\n";

  std::vector<std::vector<LineCounts>> counts(systems);
  for (size_t i = 0; i < systems; ++i) counts[i] = metric.count(references.comparable(texts[i]), references.all());
  const auto results = compare_systems(metric, counts, given.run.seed.value_or(kDefaultSeed));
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

}  // namespace

Command bleu_command() {
  const auto prepare = [](Arguments& given) -> Action {
    given.require("predictions_file");
    given.require("labels_file");
    const std::string metric = kMetricNames[given.choice("metric", kMetricNames)];
    const ScoringConfig scoring{static_cast<BleuTokenizer>(given.choice("tokenize", kBleuTokenizerNames)),
                                given.has("lowercase")};
    return [=] { return print(run_bleu(given, metric, scoring)); };
  };
  return {
      "bleu",
      "Score translations against references",
      "bleu --predictions_file test.out --labels_file test.de",
      {option::list("predictions_file", "FILE...", "Translations, one a line; later files are compared with the first"),
       option::list("labels_file", "FILE...", "One or more references"),
       option::text("metric", "NAME", "bleu (the default), chrf, chrf++ or ter"),
       option::text("tokenize", "NAME", "For BLEU: 13a (the default), intl, zh, ja-mecab, char, none or auto"),
       option::list("placeholders", "KIND...",
                    "Remove these first, as an evaluation does; as data.placeholders has them"),
       option::flag("lowercase", "Ignore letter case")},
      prepare};
}

}  // namespace nmt
