#include "init/init.h"

#include <unistd.h>

#include <regex>

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "base/units.h"
#include "base/utf8.h"
#include "checkpoint/model_usage.h"
#include "checkpoint/store.h"
#include "data/training_files.h"
#include "init/config_text.h"
#include "init/corpus_split.h"

namespace nmt {
namespace {

constexpr int64_t kPairsForAUsefulModel = 10'000;

ParallelFiles corpus_of(const InitRequest& request) {
  if (request.files.empty() || request.files.size() > 2)
    throw UserError("init takes a source file and a target file, or one .tmx or .tsv file. See nmt-train init --help.");
  for (const Path& file : request.files) {
    if (is_pipe(file))
      throw UserError("'{}' is a pipe, and init reads its text more than once. Save it to a file.", file.string());
    if (!is_regular_file(file)) throw UserError("'{}' is not a file. Check its name.", file.string());
  }
  ParallelFiles files = pair_files(request.files.front(), request.files.size() == 2 ? request.files.back() : Path());
  files.tmx = request.languages;
  files.tmx.placeholders = true;
  return files;
}

// A translation memory serves either direction, so there the model decides.
void follow_direction(const ModelUsage& model, ParallelFiles& files) {
  const auto [source, target] = languages_of(files);
  if (!model.is_reversed(source, target)) return;
  if (files.is_tmx() && files.tmx.source_language.empty() && files.tmx.target_language.empty()) {
    files.tmx.source_language = target;
    files.tmx.target_language = source;
    log::info("Note: the model translates from {} to {}, so the memory is read in that direction.", target, source);
  } else {
    log::warning(
        "the model translates from {1} to {0}, but this corpus goes from {0} to {1}. Give its sides the other way "
        "round.",
        source, target);
  }
}

Project project_for(const InitRequest& request, const ParallelFiles& files) {
  const std::regex code("[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2}");
  for (const std::string& given : {request.languages.source_language, request.languages.target_language}) {
    if (!given.empty() && !std::regex_match(given.substr(0, 40), code))
      throw UserError("'{}' is not a language's code. Give one such as en or pt-BR.", given);
  }
  const auto [source, target] = languages_of(files);
  Project project{"my-model"};
  if (source != target && std::regex_match(source.substr(0, 40), code) && std::regex_match(target.substr(0, 40), code))
    project = {source + "-" + target, source, target};
  if (!request.output_dir.empty()) project.folder = (request.output_dir / "").parent_path();
  if (!utf8::is_valid(absolute(project.folder).string()))
    throw UserError("a configuration can't name '{}', which is not UTF-8. Choose another --output_dir.",
                    absolute(project.folder).string());
  if (exists(symlink_status(project.folder)))
    throw UserError("'{}' exists, and init overwrites nothing. Choose a new --output_dir.", project.folder.string());
  return project;
}

void explain_choices(const CorpusFacts& corpus, const CorpusSplit::Counts& counts, const Machine& machine,
                     const Recipe& recipe) {
  log::info("Corpus:      {} pairs to train on, {} to validate and {} to test; {} script to {}",
            format_count(counts.training), format_count(counts.held_out), format_count(counts.held_out),
            corpus.source.script, corpus.target.script);
  if (counts.overlapping + counts.unusable > 0) {
    log::info("Left out:    {} that repeat a held-out sentence, {} that are empty or unreadable",
              format_count(counts.overlapping), format_count(counts.unusable));
  }
  log::info("Machine:     {}, with {} free", machine.name, format_bytes(machine.memory));
  if (const auto& model = recipe.model) {
    log::info("Model:       {0} + {0} layers of width {1}, for up to {2} epochs", model->layers, model->units,
              recipe.epochs);
    if (!machine.has_gpu) log::info("Note: without a GPU, the model is kept small and the run short.");
    if (corpus.pairs < kPairsForAUsefulModel)
      log::warning(
          "that is little text to learn a language from. Adapting a published model, with --checkpoint_path, "
          "will do far better.");
  }
}

std::string next_commands(const InitRequest& request, const Project& project, const Recipe& recipe) {
  const auto command = [&](const Path& checkpoint, std::vector<std::string> words) {
    if (!checkpoint.empty()) words.insert(words.begin(), {"--checkpoint_path", checkpoint});
    words.insert(words.begin(), {request.program, "--config", project.folder / "config.yml"});
    return shell_command(words) + "\n";
  };
  if (recipe.model || !recipe.scores_tags) return command(request.checkpoint_path, {"train", "--with_eval"});
  const Path with_tags = project.folder / "with-tags";
  return command(request.checkpoint_path, {"update_vocab", "--output_dir", with_tags}) +
         command(with_tags, {"train", "--with_eval"});
}

}  // namespace

std::string init_project(const InitRequest& request, const Machine& machine) {
  ParallelFiles files = corpus_of(request);
  const ModelUsage model =
      request.checkpoint_path.empty() ? ModelUsage() : read_usage(open_checkpoint(request.checkpoint_path).folder);
  follow_direction(model, files);
  Project project = project_for(request, files);
  project.prefixes = {model.source_prefix, model.target_prefix};
  check_training_files({{.train_files = {files}}}, "a second file");
  const CorpusSplit split(files);
  // The folder gets its name only when it is whole.
  const Path scratch = fmt::format("{}.partial-{}", project.folder.string(), getpid());
  make_directories(scratch);
  try {
    const CorpusSplit::Counts counts = split.write(scratch, project.source_ending, project.target_ending);
    const CorpusFacts corpus{counts.training, survey_text(split.sample(), &TextPair::source),
                             survey_text(split.sample(), &TextPair::target), split.has_placeholders()};
    const Recipe recipe =
        request.checkpoint_path.empty() ? recipe_from_nothing(corpus, machine) : recipe_to_fine_tune(corpus);
    write_file(scratch / "config.yml", config_text(project, recipe));
    rename_durably(scratch, project.folder);
    explain_choices(corpus, counts, machine, recipe);
    log::info("Wrote '{}', and the text beside it. Next:", (project.folder / "config.yml").string());
    return next_commands(request, project, recipe);
  } catch (const std::runtime_error&) {
    std::error_code ignored;
    std::filesystem::remove_all(scratch, ignored);
    throw;
  }
}

}  // namespace nmt
