#include "init/config_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "config/paths.h"
#include "text/placeholder_kinds.h"

namespace nmt {
namespace {

std::string line(std::string_view setting, std::string_view comment = "") {
  return comment.empty() ? fmt::format("  {}\n", setting)
                         : fmt::format("  {:<34}# {}\n", fmt::format("{} ", setting), comment);
}

// What lies beside the project is named from there, so that the folder which holds both may be moved. A JSON string is
// a YAML string.
std::string outer_path(const Path& path, const Project& project) {
  return Json(movable_path(path, project.folder).string()).dump();
}

// Of a file in the project's folder. Its name is made of languages' codes.
std::string own_path(const Path& path) { return path.filename(); }

std::string model_section(const Project& project, const NewModel& model) {
  return "\nmodel:\n" +
         line(fmt::format("num_layers: {}", model.layers), "A larger model needs more text, and more time.") +
         line(fmt::format("num_units: {}", model.units)) + line(fmt::format("num_heads: {}", model.heads)) +
         line(fmt::format("ffn_inner_dim: {}", model.feed_forward)) + line("share_embeddings: auto") +
         line("initialization: counts", "The first weights come from the corpus.") +
         (project.needs_transformers() ? line("position_table: 1024", "The positions of Hugging Face's M2M100.")
                                       : line("positions: rotary", "Learns faster, but can't go to Hugging Face.")) +
         line(fmt::format("dropout: {}", model.dropout), "Raise it if the validation loss starts to rise.") +
         line("attention_dropout: 0") + line("ffn_dropout: 0");
}

std::string subword_lines(const NewModel& model) {
  std::string text = line("source_sequence_controls: {end: true}") + line("subwords:", "Learnt at the first start.");
  if (model.target_vocabulary == 0) {
    text += line(fmt::format("  vocab_size: {}", model.source_vocabulary));
  } else {
    text += line(fmt::format("  source: {{vocab_size: {}{}}}", model.source_vocabulary,
                             model.normalizes_source ? ", normalization_rule_name: nmt_nfkc" : ""),
                 "One for each script.") +
            line(fmt::format("  target: {{vocab_size: {}}}", model.target_vocabulary));
  }
  text += line("  split_digits: true", "So that any number can be copied.");
  return model.covers_all_characters ? text + line("  character_coverage: 1.0") : text;
}

std::string set_lines(const std::string& indent, const std::string& start, const std::pair<Path, Path>& files,
                      const Prefixes& prefixes) {
  std::string text = line(indent + start + "features_file: " + own_path(files.first)) +
                     line(indent + start + "labels_file: " + own_path(files.second));
  for (const auto& [side, prefix] : {std::pair{"features", prefixes.source}, {"labels", prefixes.target}})
    text += prefix.empty() ? "" : line(fmt::format("{}{}{}_prefix: {}", indent, start, side, Json(prefix).dump()));
  return text;
}

std::string lines_of_several_parts(const Project& project) {
  const auto list = [&](const char* key, const auto& value_of) {
    std::string text = line(std::string(key) + ":");
    for (const Project::Part& part : project.parts) text += line("  - " + value_of(part));
    return text;
  };
  std::string text =
      list("train_features_file", [&](const auto& part) { return own_path(project.files_of(part, "train").first); }) +
      list("train_labels_file", [&](const auto& part) { return own_path(project.files_of(part, "train").second); });
  for (const auto& [key, side] :
       {std::pair{"train_features_prefix", &Prefixes::source}, {"train_labels_prefix", &Prefixes::target}}) {
    if (std::ranges::any_of(project.parts, [&](const auto& part) { return !(part.prefixes.*side).empty(); }))
      text += list(key, [&](const auto& part) { return Json(part.prefixes.*side).dump(); });
  }
  text += line("train_files_temperature: 5", "Small corpora get more than their share.") +
          line("main_eval_set: mean", "The best model is that of all sets.") + line("eval_sets:");
  for (const Project::Part& part : project.parts)
    text += line("  " + part.name() + ":") + set_lines("    ", "", project.files_of(part, "valid"), part.prefixes);
  return text;
}

std::string lines_for_real_text(const Recipe& recipe) {
  std::string text;
  std::vector<std::string> kinds = recipe.placeholders;
  for (std::string& kind : kinds) kind = placeholder_kinds().contains(kind) ? kind : Json(kind).dump();
  if (!kinds.empty())
    text +=
        line(fmt::format("placeholders: [{}]", fmt::join(kinds, ", ")), "These come through translation unchanged.");
  if (recipe.augmentation != AugmentationConfig())
    text += line("augmentation:", "The share of pairs that are changed so.");
  for (const auto& [key, share] : kAugmentations)
    text += recipe.augmentation.*share > 0 ? line(fmt::format("  {}: {}", key, recipe.augmentation.*share)) : "";
  return text;
}

std::string data_section(const Project& project, const Recipe& recipe) {
  std::string text = "\ndata:\n";
  for (const auto& [key, language] : {std::pair{"source_language: ", &Project::Part::source_language},
                                      {"target_language: ", &Project::Part::target_language}})
    text += project.common(language).empty() ? "" : line(key + project.common(language));
  if (const Project::Part& only = project.parts.front(); project.parts.size() == 1) {
    text += set_lines("", "train_", project.files_of(only, "train"), only.prefixes) +
            set_lines("", "eval_", project.files_of(only, "valid"), only.prefixes) +
            (project.general ? line("eval_sets:") : "");
  } else {
    text += lines_of_several_parts(project);
  }
  if (project.general) {
    text +=
        line("  general:", "Shows how much the model forgets.") +
        set_lines("    ", "", {project.folder / kGeneralSources, project.folder / kGeneralTargets}, *project.general);
  }
  text += line("filters: {duplicates: true}") + lines_for_real_text(recipe);
  return recipe.model ? text + subword_lines(*recipe.model) : text;
}

std::string infer_section(const Project& project, const Recipe& recipe) {
  return "\ninfer:\n" + line("split_sentences: true", "A paragraph goes sentence by sentence.") +
         (recipe.matches_capitals ? line("match_capitals: true", "A line in capitals is read as a plain one.") : "") +
         (project.glossary.empty()
              ? ""
              : line("glossary: " + outer_path(project.glossary, project), "A change to it needs no training."));
}

std::string params_section(const Recipe& recipe) {
  return std::string("\nparams:\n") + (recipe.model ? line("optimizer: Muon") : "") +
         line(fmt::format("learning_rate: {}", recipe.learning_rate), "Halve it if training diverges.") +
         line(fmt::format("optimizer_params: {{beta_2: 0.98, {}global_clipnorm: 1.0}}",
                          recipe.model ? fmt::format("momentum: {}, weight_decay: 0.1, ", recipe.momentum) : "")) +
         line("decay_type: WarmupHoldDecay", "The rate falls to zero at the run's end.") +
         line(fmt::format("decay_params: {{warmup_steps: {}{}}}", recipe.warmup_steps,
                          recipe.decay_fraction ? fmt::format(", decay_fraction: {}", *recipe.decay_fraction) : "")) +
         line(fmt::format("label_smoothing: {}", recipe.label_smoothing)) +
         (recipe.drawn_tokens > 0 ? line(fmt::format("sampled_softmax: {}", recipe.drawn_tokens),
                                         "An update scores only some of the tokens.")
                                  : "") +
         line("beam_width: 4") +
         (recipe.length_penalty ? line(fmt::format("length_penalty: {}", *recipe.length_penalty))
                                : line("length_penalty: auto", "Chosen on the validation set, at the end."));
}

// For fine-tuning. A model's own adapters come with it.
std::string changes_to_model(const Project& project, const Recipe& recipe) {
  std::string text;
  if (recipe.method.has_lora && !project.starts_with_adapters)
    text += line("lora: {rank: 16}", "Only small adapters train.");
  if (recipe.keeps_dropout && project.starts_without_dropout)
    text += line("dropout: 0.1", "The model has none, and pairs are read several times.");
  if (!recipe.keeps_dropout)
    text += line("dropout: 0", "No pair is read twice in this time.") + line("attention_dropout: 0") +
            line("ffn_dropout: 0");
  return text.empty() ? "" : "\nmodel:\n" + text;
}

std::string storage_lines(const Method& method) {
  std::string text;
  for (std::string setting : Method{.storage = method.storage}.settings())
    text += line(setting.replace(setting.find('='), 1, ": ").substr(setting.find('.') + 1), "So that the model fits.");
  return text;
}

std::string exact_time(double seconds) {
  return std::fmod(seconds, 3600) == 0 ? fmt::format("{}h", seconds / 3600)
         : std::fmod(seconds, 60) == 0 ? fmt::format("{}m", seconds / 60)
                                       : fmt::format("{}s", seconds);
}

std::string start_line(const Project& project) {
  if (project.start_from.empty()) return "";
  const bool is_its_own = project.start_from == project.folder / kStartFolder;
  return line("start_from: " + (is_its_own ? own_path(project.start_from) : outer_path(project.start_from, project)),
              "The model to adapt.");
}

std::string train_section(const Project& project, const Recipe& recipe) {
  return "\ntrain:\n" + start_line(project) + line("precision: auto", "16 bits where they are faster.") +
         storage_lines(recipe.method) + line("batch_type: tokens") +
         line("batch_size: 0", "Search for what the memory holds.") +
         line(fmt::format("effective_batch_size: {}", recipe.update_tokens), "Tokens in an update.") +
         line(fmt::format("maximum_features_length: {}", recipe.longest_sentence), "Longer pairs are left out.") +
         line(fmt::format("maximum_labels_length: {}", recipe.longest_sentence)) +
         line(fmt::format("max_epochs: {}", recipe.epochs),
              recipe.max_seconds ? "Passes over the text, if the time allows."
                                 : "Passes over the text. To finish sooner, add 'max_time: 2h'.") +
         (recipe.max_seconds
              ? line("max_time: " + exact_time(*recipe.max_seconds), "The other settings suit this time.")
              : "") +
         line("save_checkpoints_steps: 1000") + line("keep_checkpoint_max: 3", "The best is kept besides.");
}

std::string eval_section(const Project& project, const Recipe& recipe) {
  const double epochs = recipe.epochs_between_evaluations;
  std::string text = "\neval:\n" + line(fmt::format("steps: {} epoch{}", epochs, epochs == 1 ? "" : "s")) +
                     line(fmt::format("scorers: [bleu, chrf{}{}]", recipe.scores_tags ? ", tags" : "",
                                      project.glossary.empty() ? "" : ", terms"));
  // BLEU can stay at zero for a while, which is no reason to stop.
  return text +
         line(fmt::format("early_stopping: {{metric: bleu, steps: 5, min_step: {}}}", 10 * recipe.warmup_steps)) +
         line("export_on_best: bleu", "Into the run's export folder.") +
         line("export_format: " + name_of_format(project.export_format.value_or(ExportFormat::kCtranslate2))) +
         line("max_exports_to_keep: 1");
}

}  // namespace

std::string Project::common(std::string Part::* language) const {
  const std::string& first = parts.front().*language;
  return std::ranges::count(parts, first, language) == std::ssize(parts) ? first : "";
}

std::pair<Path, Path> Project::files_of(const Part& part, const std::string& set) const {
  const std::string start = set + "." + (parts.size() > 1 ? part.name() + "." : "");
  if (part.source_language.empty()) return {folder / (start + "src"), folder / (start + "tgt")};
  return {folder / (start + part.source_language), folder / (start + part.target_language)};
}

std::string config_text(const Project& project, const Recipe& recipe) {
  return "# Written by 'nmt-train init'. It is yours to change.\n"
         "paths_from: this_file               # So the folder may be moved.\nmodel_dir: run\n" +
         (recipe.model ? model_section(project, *recipe.model) : changes_to_model(project, recipe)) +
         data_section(project, recipe) + params_section(recipe) + train_section(project, recipe) +
         eval_section(project, recipe) + infer_section(project, recipe);
}

}  // namespace nmt
