#include "base/error.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "report/run_comparison.h"

namespace nmt {
namespace {

void warn_of_other_sets(const std::vector<RunSummary>& runs) {
  const auto scored = std::ranges::find_if(runs, [](const RunSummary& run) { return !run.scores.empty(); });
  for (const RunSummary& run : runs) {
    if (run.scores.empty()) {
      log::info("Note: '{}' has no scores, since it has not been evaluated. Train with --with_eval.", run.name);
    } else if (run.validation_set != scored->validation_set) {
      log::warning(
          "'{}' and '{}' were scored on other text or in other ways, so their scores can't be compared. Run eval on "
          "one set for both.",
          scored->name, run.name);
    }
  }
}

}  // namespace

Command compare_command() {
  const auto prepare = [](Arguments& given) -> Action {
    if (!given.has("data"))
      throw UserError("compare needs the model_dir of each run, as in: nmt-train compare run-1 run-2");
    return [folders = given.paths("data"), as_json = given.has("json")] {
      std::vector<RunSummary> runs;
      std::ranges::transform(folders, std::back_inserter(runs), summarize_run);
      warn_of_other_sets(runs);
      const Comparison comparison(runs);
      return print(as_json ? dump_json(comparison.to_json()) + "\n" : comparison.table());
    };
  };
  return {"compare",
          "Print a row for each run: its best scores, and the settings in which they differ",
          "compare run-1 run-2 run-3",
          {option::flag("json", "Print one JSON object instead of the table"),
           option::list("data", "RUN...", "Their model directories; the option's name may be left out")},
          prepare};
}

}  // namespace nmt
