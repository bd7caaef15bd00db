#include "init/init.h"

#include <unistd.h>

#include <regex>

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "base/units.h"
#include "base/utf8.h"
#include "checkpoint/codec_files.h"
#include "checkpoint/model_usage.h"
#include "checkpoint/saved_weights.h"
#include "data/training_files.h"
#include "init/config_text.h"
#include "init/corpus_split.h"
#include "init/starting_model.h"

namespace nmt {
namespace {

constexpr int64_t kPairsForAUsefulModel = 10'000;

ParallelFiles corpus_of(const std::vector<Path>& names, const TmxOptions& languages, const char* taker) {
  if (names.empty() || names.size() > 2)
    throw UserError("{} takes a source file and a target file, or one .tmx or .tsv file. See nmt-train init --help.",
                    taker);
  for (const Path& file : names) {
    if (is_pipe(file))
      throw UserError("'{}' is a pipe, and init reads its text more than once. Save it to a file.", file.string());
    if (!is_regular_file(file)) throw UserError("'{}' is not a file. Check its name.", file.string());
  }
  ParallelFiles files = pair_files(names.front(), names.size() == 2 ? names.back() : Path());
  files.tmx = languages;
  files.tmx.placeholders = true;
  return files;
}

// A folder that is removed at the end, unless it has been renamed.
struct ScratchFolder {
  explicit ScratchFolder(const Path& name) : path(fmt::format("{}.partial-{}", name.string(), getpid())) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  Path path;
};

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

std::string next_commands(const InitRequest& request, const Project& project, const Path& start, bool lacks_tags) {
  const auto command = [&](const Path& checkpoint, std::vector<std::string> words) {
    if (!checkpoint.empty()) words.insert(words.begin(), {"--checkpoint_path", checkpoint});
    words.insert(words.begin(), {request.program, "--config", project.folder / "config.yml"});
    return shell_command(words) + "\n";
  };
  if (!lacks_tags) return command(start, {"train", "--with_eval"});
  const Path with_tags = project.folder / "with-tags";
  return command(start, {"update_vocab", "--output_dir", with_tags}) + command(with_tags, {"train", "--with_eval"});
}

// `written` is the project under its temporary name.
void set_up_general_set(const InitRequest& request, const ParallelFiles& corpus, const StartingModel& model,
                        const Project& written, Project& project) {
  const Path source = written.folder / kGeneralSources;
  const Path target = written.folder / kGeneralTargets;
  if (!request.general_files.empty()) {
    const ParallelFiles files =
        corpus_of(request.general_files, request.general_files.size() == 1 ? corpus.tmx : TmxOptions(), "--general");
    copy_general_set(files, source, target);
    const auto [from, to] = languages_of(files);  // A multilingual model may be watched in other languages.
    const Prefixes own = from.empty() || to.empty() ? Prefixes() : with_languages({}, model.usage().origin, {from, to});
    project.general = own.source.empty() ? project.prefixes : own;
    log::info("Forgetting:  the set 'general' is scored beside the validation set");
    return;
  }
  if (!model.usage().origin.model_type.empty())
    project.general = prefixes_from_english(model.usage(), project.source_ending, project.prefixes);
  if (project.general) write_general_set(model.folder(), *project.general, request.translate, source, target);
  if (project.general && file_size(source) > 0) {
    log::info(
        "Forgetting:  the set 'general' holds the model's present translations of everyday sentences. Its BLEU starts "
        "near 100, and falls as the model moves away");
  } else {
    project.general.reset();
    log::info("Note: to see how much the model forgets, give init some general text, as in --general news.en news.de.");
  }
}

}  // namespace

std::string init_project(const InitRequest& request, const Machine& machine) {
  ParallelFiles files = corpus_of(request.files, request.languages, "init");
  if (request.checkpoint_path.empty() && !request.general_files.empty())
    throw UserError("--general shows what a model forgets, so it needs --checkpoint_path.");
  if (!request.output_dir.empty()) project_for(request, files);  // Refuses a taken name before the import.
  const ScratchFolder imported(request.output_dir.empty() ? Path("imported")
                                                          : (request.output_dir / "").parent_path() += "-imported");
  std::optional<StartingModel> model;
  if (!request.checkpoint_path.empty())
    follow_direction(model.emplace(request.checkpoint_path, imported.path).usage(), files);
  Project project = project_for(request, files);
  if (model)
    project.prefixes = model->choose_prefixes(
        project.names_languages() ? Languages{project.source_ending, project.target_ending} : Languages{});
  check_training_files({{.train_files = {files}}}, "a second file");
  const CorpusSplit split(files);

  const ScratchFolder scratch(project.folder);  // The folder gets its name only when it is whole.
  make_directories(scratch.path);
  Project written = project;
  written.folder = scratch.path;
  const CorpusSplit::Counts counts = split.write(scratch.path, project.source_ending, project.target_ending);
  const CorpusFacts corpus{counts.training, survey_text(split.sample(), &TextPair::source),
                           survey_text(split.sample(), &TextPair::target), split.has_placeholders()};
  Recipe recipe = model ? recipe_to_fine_tune(corpus, model->usage(), model->survey(split, counts.training))
                        : recipe_from_nothing(corpus, machine);
  Path start = request.checkpoint_path;
  bool lacks_tags = false;
  if (model) {
    set_up_general_set(request, files, *model, written, project);
    const DataConfig data{
        {.train_files = {{written.source_file("train"), written.target_file("train"), project.prefixes}}}};
    // For a model of ours that lacks only tags, scripts expect the command that adds them.
    lacks_tags = recipe.scores_tags && model->usage().origin.model_type.empty() && !model->needs_more_than_tags();
    if (!lacks_tags && model->adapt(data, scratch.path / "start")) start = project.folder / "start";
    const Checkpoint first = open_checkpoint(exists(scratch.path / "start") ? scratch.path / "start" : model->folder(),
                                             CheckpointUse::kDescribe);
    const TextCodec codec = read_codec(first.folder);
    const ModelSpec spec = read_model_spec(first);
    project.starts_with_adapters = spec.has_lora();
    choose_method(request.estimate(spec, {codec.source.vocabulary().size(), codec.target.vocabulary().size()},
                                   model->usage().origin, recipe.longest_sentence),
                  machine, recipe);
  }
  write_file(scratch.path / "config.yml", config_text(project, recipe));
  rename_durably(scratch.path, project.folder);
  explain_choices(corpus, counts, machine, recipe);
  log::info("Wrote '{}', and the text beside it. Next:", (project.folder / "config.yml").string());
  return next_commands(request, project, start, lacks_tags);
}

}  // namespace nmt
