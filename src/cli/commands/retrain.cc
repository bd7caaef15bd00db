#include <regex>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/shell_quote.h"
#include "checkpoint/best_checkpoint.h"
#include "cli/commands/commands.h"
#include "io/line_reader.h"
#include "run/configured_model.h"
#include "scoring/bootstrap.h"
#include "scoring/references.h"

namespace nmt {
namespace {

// In the new folder. It tells a stopped job from another one.
constexpr const char* kJobFile = ".retrain";

// With a last part that is a name, which "." and "en-de/" lack.
Path named_folder(const Path& given) {
  Path folder = given.lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  return folder.filename() == "." || folder.filename() == ".." ? canonical(folder) : folder;
}

// Refuses a run without a checkpoint.
int64_t best_step_of(const Path& model_dir) {
  const log::Silence silence;
  return open_best_checkpoint(model_dir, /*wants_latest=*/false, CheckpointUse::kDescribe).step;
}

// A folder that init or retrain has made.
struct EarlierProject {
  explicit EarlierProject(const Path& given) : folder(named_folder(given)) {
    if (!is_regular_file(folder / "config.yml"))
      throw UserError("'{}' is not a folder that init has made. Name that first, as in: retrain en-de new.tmx",
                      given.string());
    config = load_config({.files = {folder / "config.yml"}});
    if (config.data.train_files.size() != 1 || config.data.train_files.front().is_one_file() ||
        config.data.eval_sets.empty())
      throw UserError(
          "retrain takes one pair of languages, as init sets it up. For '{}', give init the old and the new text, with "
          "--validation and --test.",
          folder.string());
    best_step_of(config.model_dir);
  }

  // The files of "train", "valid" or "test", here or in the next project.
  std::vector<std::string> files_of(const char* set, const Path& in) const {
    const ParallelFiles& text = config.data.train_files.front();
    return {in / (set + text.source.extension().string()), in / (set + text.target.extension().string())};
  }

  bool has_test_set() const { return is_regular_file(Path(files_of("test", folder).front())); }

  // Null if it has none.
  const ParallelFiles* general_set() const {
    const auto found = std::ranges::find(config.data.eval_sets, "general", &ValidationFiles::name);
    return found != config.data.eval_sets.end() ? &found->files : nullptr;
  }

  Path folder;
  Config config;
};

// en-de, en-de-2, en-de-3.
Path folder_after(const Path& folder) {
  const std::string name = folder.string();
  std::smatch parts;
  if (!std::regex_match(name, parts, std::regex(R"((.*-)(\d{1,2}))"))) return name + "-2";
  return parts.str(1) + std::to_string(std::stoi(parts[2]) + 1);
}

std::string job_of(const std::vector<Path>& new_files) {
  uint64_t key = 0;
  for (const Path& file : new_files) key = hash_bytes(read_file(file), key);
  return fmt::format("{:016x}\n", key);
}

// Going on beats starting again from the published model, by benchmarks/next_month.py.
Arguments arguments_of_init(const EarlierProject& earlier, Arguments given, const Path& folder) {
  const Config& config = earlier.config;
  const ParallelFiles& text = config.data.train_files.front();
  given.run.checkpoint_path = config.model_dir;
  auto& words = given.words;
  words["data"].front() = text.target;
  words["data"].insert(words["data"].begin(), text.source);
  words["output_dir"] = {folder};
  words["validation"] = earlier.files_of("valid", earlier.folder);
  if (earlier.has_test_set()) words["test"] = earlier.files_of("test", earlier.folder);
  if (const ReadOptions& reading = config.data.reading; !reading.source_language.empty()) {
    words["source_language"] = {reading.source_language};
    words["target_language"] = {reading.target_language};
  }
  if (!config.infer.glossary.empty()) words["glossary"] = {config.infer.glossary};
  if (config.eval.export_format != ExportFormat::kCtranslate2)
    words["export_format"] = {name_of_format(config.eval.export_format)};
  if (const ParallelFiles* general = earlier.general_set())
    words["general"] = general->is_one_file() ? std::vector<std::string>{general->source}
                                              : std::vector<std::string>{general->source, general->target};
  return given;
}

int train_project(const Path& folder, Arguments given) {
  given.sources.files = {folder / "config.yml"};
  given.run.invocation = {given.run.invocation.front(), "--config", folder / "config.yml", "train", "--with_eval"};
  if (const std::vector<std::string>& settings = given.sources.assignments; !settings.empty()) {
    given.run.invocation.emplace_back("--set");
    std::ranges::copy(settings, std::back_inserter(given.run.invocation));
  }
  const Config config = load_config_to_train(given.sources, given.run);
  return run_train(config, given.run, /*with_eval=*/true);
}

// Without a memory, which may hold the very lines.
Lines translate_by_project(const Path& folder, Arguments given, const Path& sources, const Path& output) {
  given.sources.files = {folder / "config.yml"};
  Config config = load_config_of_model(given.sources, given.run);
  config.infer = {.glossary = config.infer.glossary};
  config.translate["n_best"] = 1;
  if (run_infer(config, given.run, sources, output) != 0)
    throw RunError("the comparison was stopped. The same command finishes it.");
  return read_text_lines(output);
}

std::string compare_projects(const EarlierProject& earlier, const Path& folder, const Arguments& given) {
  const char* const set = earlier.has_test_set() ? "test" : "valid";
  const std::vector<std::string> files = earlier.files_of(set, folder);
  const std::array<Path, 2> projects = {earlier.folder, folder};
  const std::array translations = {translate_by_project(projects[0], given, files[0], files[1] + ".before"),
                                   translate_by_project(projects[1], given, files[0], files[1] + ".after")};
  const References references({read_text_lines(files[1])}, TagRemover(Masker(earlier.config.data.placeholders)));
  std::string text = fmt::format("On the {} lines of '{}':\n", translations[0].size(), files[1]);
  for (const auto& [name, title] : {std::pair{"bleu", "BLEU"}, {"chrf", "chrF"}}) {
    const Metric metric(name, references.fit(earlier.config.eval.scoring));
    std::vector<std::vector<LineCounts>> counts;
    counts.reserve(translations.size());
    for (const Lines& lines : translations)
      counts.push_back(metric.count(references.comparable(lines), references.all()));
    const auto results = compare_systems(metric, counts, given.run.seed.value_or(kDefaultSeed));
    text += fmt::format("{}  {:.2f} for {}, and {:.2f} for {}: {} (p = {:.3f})\n", title, results[0].score,
                        projects[0].string(), results[1].score, projects[1].string(),
                        results[1].p_value >= 0.05            ? "that may be chance"
                        : results[1].score > results[0].score ? "the new model is better"
                                                              : "the new model is worse",
                        results[1].p_value);
  }
  return text;
}

int retrain(const Arguments& given) {
  const std::vector<Path> named = given.paths("data");
  const EarlierProject earlier(named.front());
  const Path folder = given.path("output_dir", folder_after(earlier.folder));
  const std::string job = job_of({named.begin() + 1, named.end()});
  if (!exists(folder)) {
    const ParallelFiles* const general = earlier.general_set();
    run_init(arguments_of_init(earlier, given, folder),
             Retraining{general != nullptr ? general->prefixes : Prefixes()});
    write_file(folder / kJobFile, job);
    if (!earlier.config.infer.translation_memory.empty())
      log::info("Note: to go on using the memory, copy infer.translation_memory into '{}'.",
                (folder / "config.yml").string());
  } else if (!exists(folder / kJobFile) || read_file(folder / kJobFile) != job) {
    throw UserError(
        "'{}' exists, and has other text. To add to that, name it in place of '{}'. Or choose a new --output_dir.",
        folder.string(), earlier.folder.string());
  }
  if (const int status = train_project(folder, given); status != 0) {
    log::info("To go on and then compare: {}", shell_command(given.run.invocation));
    return status;
  }
  const std::string comparison = compare_projects(earlier, folder, given);
  if (best_step_of(load_config({.files = {folder / "config.yml"}}).model_dir) == 0) {
    log::warning(
        "no step of training did better on the validation set, so '{}' translates with the old model. --latest takes "
        "the one that has learnt the new text.",
        folder.string());
  }
  return print(comparison);
}

}  // namespace

Command retrain_command() {
  const auto prepare = [](Arguments& given) -> Action {
    if (given.paths("data").size() < 2)
      throw UserError("retrain takes the folder that init made, and then the new text, as in: retrain en-de new.tmx");
    for (const char* name :
         {"config", "model_dir", "run_dir", "data_dir", "model", "model_type", "auto_config", "checkpoint_path"}) {
      if (given.has(name)) throw UserError("retrain writes its own configuration, so leave out --{}.", name);
    }
    return [given] { return retrain(given); };
  };
  return {"retrain",
          "Train a project's model further with new text, and compare the two on the same test set",
          "retrain en-de new.tmx",
          {option::text("output_dir", "FOLDER", "A new folder (default: the project's with a number, as en-de-2)"),
           option::text("max_time", "TIME", "Size the run for this long on this machine, such as 20m or 8h"),
           option::flag("no_cleaning", "Keep every pair, also those that look wrong"),
           option::list("data", "PROJECT FILE...",
                        "The folder, and text as init takes it; the option's name may be left out")},
          prepare};
}

}  // namespace nmt
