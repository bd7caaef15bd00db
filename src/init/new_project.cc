#include "init/new_project.h"

#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "clean/cleaner.h"
#include "data/training_files.h"
#include "io/pair_reader.h"
#include "io/pair_writer.h"

namespace nmt {
namespace {

Path partial_name(const Path& folder) { return fmt::format("{}.partial-{}", folder.string(), getpid()); }

// A translation memory serves either direction, so there the model decides.
void follow_direction(const ModelUsage& model, ParallelFiles& files) {
  const auto [source, target] = languages_of(files);
  if (!model.is_reversed(source, target)) return;
  if (files.is_memory() && files.reading.source_language.empty() && files.reading.target_language.empty()) {
    files.reading.source_language = target;
    files.reading.target_language = source;
    log::info("Note: the model translates from {} to {}, so the memory is read in that direction.", target, source);
  } else {
    log::warning(
        "the model translates from {1} to {0}, but this corpus goes from {0} to {1}. Give its sides the other way "
        "round.",
        source, target);
  }
}

Project project_for(const TextRequest& request, const std::vector<TranslationDirection>& directions) {
  Project project{.folder = "my-model"};
  for (const TranslationDirection& each : directions)
    project.parts.push_back({each.source_language, each.target_language});
  const auto name_of = [&](std::string Project::Part::* language) {
    return project.common(language).empty() ? "multi" : project.common(language);
  };
  if (!directions.empty() && !directions.front().source_language.empty())
    project.folder = name_of(&Project::Part::source_language) + "-" + name_of(&Project::Part::target_language);
  if (!request.output_dir.empty()) project.folder = (request.output_dir / "").parent_path();
  require_nameable(project.folder, "--output_dir");
  require_nameable(request.checkpoint_path, "name for --checkpoint_path");
  if (exists(symlink_status(project.folder)))
    throw UserError("'{}' exists, and {} overwrites nothing. Choose a new --output_dir.", project.folder.string(),
                    request.command);
  return project;
}

// A published model is told its languages in its own way. Any other gets a tag for the target's, if there are several.
void choose_prefixes(Project& project, std::optional<StartingModel>& model) {
  for (Project::Part& part : project.parts) {
    if (model) part.prefixes = model->choose_prefixes({part.source_language, part.target_language});
    const bool is_told = model && model->usage().languages.is_told();
    if (!is_told && project.parts.size() > 1 && project.common(&Project::Part::target_language).empty())
      part.prefixes.source = fmt::format("<2{}>", part.target_language);
  }
}

// With `may_slip`, the cleaner decides on training files of different lengths.
void check_files_of(TranslationDirection direction, bool may_slip) {
  for (ParallelFiles& files : direction.training) files.reading.may_be_uneven = may_slip;
  for (const auto* corpora : {&direction.training, &direction.validation, &direction.test}) {
    if (!corpora->empty()) check_training_files({{.train_files = *corpora}}, "a second file");
  }
}

}  // namespace

void require_nameable(const Path& path, std::string_view option) {
  if (path.empty() || utf8::is_valid(absolute(path).string())) return;
  throw UserError("a configuration can't name '{}', which is not UTF-8. Choose another {}.", absolute(path).string(),
                  option);
}

NewProject::NewProject(const TextRequest& request)
    : request_(request),
      imported_(partial_name(request.output_dir.empty() ? Path("imported")
                                                        : (request.output_dir / "").parent_path() += "-imported")) {
  if (request.files.empty()) {
    throw UserError(
        "{0} takes a source file and a target file, or one file that has both, such as a .tmx or .csv file. See "
        "nmt-train {0} --help.",
        request.command);
  }
  if (!request.output_dir.empty()) project_for(request, {});  // It is refused before a model is imported.
  std::vector<ParallelFiles> training = corpora_of(request.files, request.languages, request.command);
  std::vector<ParallelFiles> validation = corpora_of(request.validation_files, request.languages, "--validation");
  std::vector<ParallelFiles> test = corpora_of(request.test_files, request.languages, "--test");
  if (!request.checkpoint_path.empty()) {
    model.emplace(request.checkpoint_path, imported_.path);
    for (auto* corpora : {&training, &validation, &test}) {
      for (ParallelFiles& files : *corpora) follow_direction(model->usage(), files);
    }
  }
  directions = directions_of(training, validation, test);
  project = project_for(request, directions);
  choose_prefixes(project, model);
  make_directories(scratch_.emplace(partial_name(project.folder)).path);
}

Project NewProject::written() const {
  Project renamed = project;
  renamed.folder = partial_name(project.folder);
  return renamed;
}

std::vector<std::vector<KeptPairs>> NewProject::read_training_text(bool cleans) {
  for (const TranslationDirection& direction : directions) check_files_of(direction, cleans);
  std::vector<std::vector<KeptPairs>> kept;
  if (!cleans) {
    for (const TranslationDirection& direction : directions) kept.push_back(all_pairs_of(direction.training));
    return kept;
  }
  Cleaner cleaner(written().folder, request_.threads);
  for (size_t i = 0; i < directions.size(); ++i) {
    LossFunction losses;
    if (model && model->has_its_languages())
      losses = std::bind_front(request_.score, model->folder(), project.parts[i].prefixes);
    kept.push_back(cleaner.clean(directions[i].training, losses));
  }
  cleaning_ = cleaner.finish();
  return kept;
}

void NewProject::finish() {
  std::vector<Path> training_files;
  for (const Project::Part& part : project.parts) {
    const auto [source, target] = written().files_of(part, "train");
    training_files.insert(training_files.end(), {source, target});
  }
  if (cleaning_) cleaning_->save(training_files);
  rename_durably(written().folder, project.folder);
}

void clean_text(const TextRequest& request) {
  NewProject made(request);
  const std::vector<std::vector<KeptPairs>> kept = made.read_training_text(/*cleans=*/true);
  for (size_t i = 0; i < kept.size(); ++i) {
    PairWriter writer(made.written().files_of(made.project.parts[i], "train"));
    for (const KeptPairs& corpus : kept[i]) {
      corpus.for_each([&](const TextPair& pair) {
        if (!utf8::is_blank(pair.source)) writer.add(pair);
      });
    }
    writer.finish();
  }
  made.finish();
  for (const Project::Part& part : made.project.parts) {
    const auto [source, target] = made.project.files_of(part, "train");
    log::info("Wrote '{}' and '{}'.", source.string(), target.string());
  }
}

}  // namespace nmt
