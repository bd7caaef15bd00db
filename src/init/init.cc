#include "init/init.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "checkpoint/model_usage.h"
#include "checkpoint/saved_weights.h"
#include "init/config_text.h"
#include "init/corpus_split.h"
#include "init/export_plan.h"
#include "init/starting_model.h"
#include "io/glossary_file.h"
#include "io/pair_reader.h"
#include "text/pipeline_files.h"

namespace nmt {
namespace {

constexpr int64_t kPairsForAUsefulModel = 10'000;

struct DividedText {
  CorpusSplit::Counts counts;
  std::vector<TextPair> sample;  // With the kinds of placeholders that it has masked.
  CorpusFacts facts;
};

DividedText divide_text(const std::vector<TranslationDirection>& directions, std::vector<std::vector<KeptPairs>> kept,
                        const Project& written) {
  DividedText text;
  bool has_placeholders = false;
  std::vector<CorpusSplit> splits;
  HeldOutText held_out;
  for (size_t i = 0; i < directions.size(); ++i) {
    const HeldOutText& own = splits.emplace_back(directions[i], std::move(kept[i])).held_out();
    held_out.insert(own.begin(), own.end());
  }
  for (size_t i = 0; i < splits.size(); ++i) {
    const CorpusSplit& split = splits[i];
    const CorpusSplit::Counts own =
        split.write([&](const std::string& set) { return written.files_of(written.parts[i], set); }, held_out);
    using Counts = CorpusSplit::Counts;
    for (const auto count :
         {&Counts::training, &Counts::validation, &Counts::test, &Counts::overlapping, &Counts::unusable})
      text.counts.*count += own.*count;
    text.sample.insert(text.sample.end(), split.sample().begin(), split.sample().end());
    has_placeholders = has_placeholders || split.has_placeholders();
  }
  std::vector<std::string> kinds = placeholder_kinds_in(text.sample);
  if (!kinds.empty() && !written.masks_placeholders()) {
    log::info("Note: that format can't keep placeholders, so the model will learn to copy {} as text.",
              fmt::join(kinds, ", "));
    kinds.clear();
  }
  const Masker masker(kinds);
  for (TextPair& pair : text.sample) pair = masker.mask(pair);
  text.facts = {text.counts.training,
                survey_text(text.sample, &TextPair::source),
                survey_text(text.sample, &TextPair::target),
                has_placeholders,
                masker.kinds(),
                directions.size() > 1,
                text.counts.validation,
                written.needs_transformers() || !written.glossary.empty()};
  std::tie(text.facts.share_with_match, text.facts.share_with_good_match) = shares_with_matches(text.sample);
  text.facts.may_have_marks = written.masks_placeholders();
  return text;
}

void warn_of_prepared_text(const CorpusFacts& corpus) {
  for (const auto& [name, side] : {std::pair{"sources", &corpus.source}, {"targets", &corpus.target}}) {
    if (!side->is_tokenized && !side->is_lowercased) continue;
    log::warning("the {} look {}, so the model will {} such text. If you have the raw text, give init that instead.",
                 name,
                 !side->is_lowercased ? "tokenized, with spaces before their punctuation"
                 : side->is_tokenized ? "tokenized and lowercased"
                                      : "lowercased",
                 side == &corpus.source ? "expect" : "write");
  }
}

void explain_choices(const CorpusFacts& corpus, const CorpusSplit::Counts& counts, const Machine& machine,
                     const Recipe& recipe) {
  log::info("Corpus:      {} pairs to train on, {} to validate and {} to test; {} script to {}",
            format_count(counts.training), format_count(counts.validation), format_count(counts.test),
            corpus.source.script, corpus.target.script);
  if (counts.overlapping + counts.unusable > 0) {
    log::info("Left out:    {} that repeat a held-out sentence, {} that are empty or unreadable",
              format_count(counts.overlapping), format_count(counts.unusable));
  }
  if (!recipe.placeholders.empty())
    log::info("Kept as is:  {}; the model sees placeholders instead", fmt::join(recipe.placeholders, ", "));
  if (recipe.augmentation.terms > 0) {
    log::info("Learns:      to follow a glossary{}",
              recipe.augmentation.matches == 0
                  ? ""
                  : fmt::format(", and to use a memory; {:.0f}% of the lines are much like another",
                                100 * corpus.share_with_good_match));
  }
  log::info("Machine:     {}, with {} free", machine.name, format_bytes(machine.memory));
  if (const auto& model = recipe.model) {
    log::info("Model:       {0} + {0} layers of width {1}, for up to {2} epochs", model->layers, model->units,
              recipe.epochs);
    if (!machine.has_gpu && !recipe.max_seconds)
      log::info("Note: without a GPU, the model is kept small and the run short.");
    if (corpus.pairs < kPairsForAUsefulModel)
      log::warning(
          "that is little text to learn a language from. Adapting a published model, with --checkpoint_path, "
          "will do far better.");
  }
  if (!recipe.expected_seconds) return;
  log::info("Time:        about {}{}", format_seconds(*recipe.expected_seconds),
            !recipe.max_seconds                              ? ". To plan for another time, add --max_time"
            : *recipe.expected_seconds < *recipe.max_seconds ? ", since more training would not help on this much text"
                                                             : ", with the last evaluation");
}

// `written` is the project under its temporary name.
void set_up_general_set(const InitRequest& request, const ParallelFiles& corpus, const StartingModel& model,
                        const Project& written, Project& project) {
  const Project::Part& first = project.parts.front();
  const Path source = written.folder / kGeneralSources;
  const Path target = written.folder / kGeneralTargets;
  if (!request.general_files.empty()) {
    const auto corpora = corpora_of(request.general_files,
                                    request.general_files.size() == 1 ? corpus.reading : ReadOptions(), "--general");
    if (corpora.size() > 1)
      throw UserError("--general takes a source file and a target file, or one file that has both.");
    const ParallelFiles& files = corpora.front();
    copy_general_set(files, source, target);
    const auto [from, to] = languages_of(files);  // A multilingual model may be watched in other languages.
    const bool has_others =
        !from.empty() && !to.empty() && (from != first.source_language || to != first.target_language);
    const Prefixes own = !has_others ? Prefixes() : model.usage().languages.signalled({}, {from, to});
    project.general = request.retraining   ? request.retraining->general_prefixes
                      : own.source.empty() ? first.prefixes
                                           : own;
    log::info("Forgetting:  the set 'general' is scored beside the validation set");
    return;
  }
  if (model.usage().origin.is_published() && project.parts.size() == 1)  // It would count in the mean of several.
    project.general = prefixes_from_english(model.usage(), first.source_language, first.prefixes);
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

// The survey's lengths are guesses, which can be a fifth off.
CorpusFacts with_lengths_of(const TextPipeline& pipeline, const std::string& source_prefix, const DividedText& text) {
  CorpusFacts corpus = text.facts;
  corpus.source.mean_length = corpus.target.mean_length = 0;
  const auto sampled = static_cast<double>(text.sample.size());
  for (const TextPair& pair : text.sample) {
    const size_t source = pipeline.encode_masked(Side::kSource, pair.source, source_prefix).ids.size();
    const size_t target = pipeline.encode_masked(Side::kTarget, pair.target).ids.size();
    corpus.source.mean_length += static_cast<double>(source) / sampled;
    corpus.target.mean_length += static_cast<double>(target) / sampled;
  }
  return corpus;
}

// Subwords like the run's, from half of the sample: they suit that half too well, and the other half too little.
TextPipeline trial_pipeline(const std::vector<TextPair>& sample, const NewModel& model) {
  const auto learn = [&](std::initializer_list<std::string TextPair::*> sides, int64_t size) {
    std::vector<std::string> lines, symbols;
    for (size_t i = 0; i < sample.size(); i += 2) {
      for (const auto side : sides) lines.push_back(sample[i].*side);
    }
    for (const NumberedToken token : NumberedToken::all()) symbols.push_back(token.text());
    return Tokenizer(train_subwords_on(lines, {{"vocab_size", std::to_string(size)},
                                               {"split_digits", "true"},
                                               {"user_defined_symbols", fmt::format("{}", fmt::join(symbols, ","))}}),
                     "the trial subwords");
  };
  if (model.target_vocabulary > 0)
    return {learn({&TextPair::source}, model.source_vocabulary), learn({&TextPair::target}, model.target_vocabulary)};
  const Tokenizer joint = learn({&TextPair::source, &TextPair::target}, model.source_vocabulary);
  return {joint, joint};
}

Config planned_config(const Project& project, const Recipe& recipe) {
  return load_config({.text = config_text(project, recipe)});
}

ModelSpec planned_spec(const Project& project, const Recipe& recipe, const ModelSpec& trained) {
  ModelSpec spec = planned_config(project, recipe).model(trained);
  if (recipe.model)
    spec.share_embeddings = recipe.model->target_vocabulary == 0 ? EmbeddingSharing::kAll : EmbeddingSharing::kTarget;
  return spec;
}

std::optional<TrainingSpeed> speed_of(const InitRequest& request, const Project& project, const CorpusFacts& corpus,
                                      const Recipe& recipe, const ModelSpec& trained, VocabularySizes vocabulary,
                                      bool overflows_float16) {
  Config config = planned_config(project, recipe);
  config.device.model_overflows_float16 = overflows_float16;
  return request.time(config, planned_spec(project, recipe, trained), vocabulary,
                      {std::llround(corpus.source.mean_length) + 1, std::llround(corpus.target.mean_length) + 1});
}

Recipe recipe_for_new_model(const InitRequest& request, const Machine& machine, const Project& project,
                            const CorpusFacts& corpus) {
  const auto speed_of_new = [&](const Recipe& recipe) {
    return speed_of(request, project, corpus, recipe, {}, recipe.model.value_or(NewModel()).vocabulary(), false);
  };
  if (request.max_seconds) return recipe_for_time(corpus, machine, *request.max_seconds, speed_of_new);
  Recipe recipe = recipe_from_nothing(corpus, machine);
  if (const auto speed = request.time ? speed_of_new(recipe) : std::nullopt) plan_time(corpus, *speed, recipe);
  return recipe;
}

struct TrainingPlan {
  Recipe recipe;
  ExportPlan exports;
};

TrainingPlan plan_new_model(const InitRequest& request, const Machine& machine, const Project& project,
                            const DividedText& text) {
  const TextPipeline pipeline =
      trial_pipeline(text.sample, recipe_from_nothing(text.facts, machine).model.value_or(NewModel()));
  const Recipe recipe = recipe_for_new_model(request, machine, project, with_lengths_of(pipeline, "", text));
  return {recipe, {project, recipe, planned_spec(project, recipe, {}), pipeline, {}}};
}

// Chooses the method and plans the time, for the model in `start`.
TrainingPlan plan_fine_tuning(const InitRequest& request, const Path& start, const Machine& machine,
                              const DividedText& text, Project& project, Recipe recipe) {
  const Checkpoint checkpoint = open_checkpoint(start, CheckpointUse::kDescribe);
  const TextPipeline pipeline = read_pipeline(checkpoint.folder);
  const ModelSpec spec = read_model_spec(checkpoint);
  const VocabularySizes vocabulary = pipeline.vocabulary();
  const ModelUsage usage = read_usage(checkpoint.folder);
  project.starts_with_adapters = spec.has_lora();
  project.starts_without_dropout = spec.dropout == 0;
  std::vector<MethodFit> fits = request.estimate(spec, vocabulary, usage.origin, recipe);
  if (project.export_format == ExportFormat::kPeft)
    std::erase_if(fits, [](const MethodFit& fit) { return !fit.method->has_lora; });
  choose_method(fits, machine, recipe);
  choose_sample(vocabulary.target, recipe);
  recipe.max_seconds = request.max_seconds;
  const ExportPlan exports(project, recipe, planned_spec(project, recipe, spec), pipeline, usage, &checkpoint);
  if (!request.time) return {recipe, exports};
  const CorpusFacts corpus = with_lengths_of(pipeline, project.parts.front().prefixes.source, text);
  const auto speed = speed_of(request, project, corpus, recipe, spec, vocabulary, usage.origin.overflows_float16());
  if (!speed) return {recipe, exports};
  hasten_fine_tuning(corpus, *speed, recipe);
  plan_time(corpus, *speed, recipe);
  return {recipe, exports};
}

// Gives the model what the corpus needs, as `start` in the project's folder. False if the original serves as it is.
bool adapt_to_corpus(const StartingModel& model, const Project& written, Recipe& recipe) {
  if (!recipe.placeholders.empty()) recipe.placeholders = model.placeholders_with(recipe.placeholders);
  DataConfig data{{.marks = recipe.augmentation.marks(), .placeholders = recipe.placeholders}};
  for (const Project::Part& part : written.parts) {
    const auto [source, target] = written.files_of(part, "train");
    data.train_files.push_back({source, target, part.prefixes});
  }
  return model.adapt(data, written.folder / kStartFolder);
}

}  // namespace

Path init_project(const InitRequest& request, const Machine& machine) {
  if (request.checkpoint_path.empty() && !request.general_files.empty())
    throw UserError("--general shows what a model forgets, so it needs --checkpoint_path.");
  NewProject made(request);
  Project& project = made.project;
  std::optional<StartingModel>& model = made.model;
  project.export_format = request.export_format;
  check_wanted_format(project, model.has_value());
  if (project.glossary = request.glossary;
      !project.glossary.empty()) {  // Its faults are named before any work is done.
    require_nameable(project.glossary, "name for --glossary");
    const Project::Part& first = project.parts.front();
    read_glossary(project.glossary, {first.source_language, first.target_language});
  }

  const Project written = made.written();
  std::vector<std::vector<KeptPairs>> kept = made.read_training_text(request.cleans);
  if (request.retraining) add_new_text(kept);
  const DividedText text = divide_text(made.directions, kept, written);
  const auto plan_from_model = [&] {
    Recipe recipe = recipe_to_fine_tune(text.facts, model->usage(), model->survey(text.sample, text.counts.training),
                                        model->has_one_vocabulary());
    set_up_general_set(request, made.directions.front().training.front(), *model, written, project);
    const bool is_adapted = adapt_to_corpus(*model, written, recipe);
    // The earlier project may be deleted, or left behind in a move.
    if (!is_adapted && request.retraining) model->copy_to(written.folder / kStartFolder);
    const bool has_start = is_adapted || request.retraining;
    project.start_from = has_start ? project.folder / kStartFolder : request.checkpoint_path;
    return plan_fine_tuning(request, has_start ? written.folder / kStartFolder : model->folder(), machine, text,
                            project, recipe);
  };
  const TrainingPlan plan = model ? plan_from_model() : plan_new_model(request, machine, project, text);
  write_file(written.folder / "config.yml", config_text(project, plan.recipe));
  made.finish();

  explain_choices(text.facts, text.counts, machine, plan.recipe);
  warn_of_prepared_text(text.facts);
  plan.exports.explain();
  return project.folder / "config.yml";
}

}  // namespace nmt
