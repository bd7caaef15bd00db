#include "init/config_text.h"

#include <fmt/format.h>

#include "base/json.h"

namespace nmt {
namespace {

std::string line(std::string_view setting, std::string_view comment = "") {
  return comment.empty() ? fmt::format("  {}\n", setting)
                         : fmt::format("  {:<34}# {}\n", fmt::format("{} ", setting), comment);
}

// A JSON string is a YAML string.
std::string whole_path(const Path& path) { return Json(absolute(path).lexically_normal().string()).dump(); }

std::string model_section(const NewModel& model) {
  return "\nmodel:\n" +
         line(fmt::format("num_layers: {}", model.layers), "A larger model needs more text, and more time.") +
         line(fmt::format("num_units: {}", model.units)) + line(fmt::format("num_heads: {}", model.heads)) +
         line(fmt::format("ffn_inner_dim: {}", model.feed_forward)) + line("share_embeddings: auto") +
         line(fmt::format("dropout: {}", model.dropout), "Raise it if the validation loss starts to rise.") +
         line("attention_dropout: 0") + line("ffn_dropout: 0");
}

std::string subword_lines(const NewModel& model) {
  std::string text = line("source_sequence_controls: {end: true}") + line("subwords:", "Learnt at the first start.");
  if (model.target_vocabulary == 0) {
    text += line(fmt::format("  vocab_size: {}", model.source_vocabulary));
  } else {
    text += line(fmt::format("  source: {{vocab_size: {}}}", model.source_vocabulary), "One for each script.") +
            line(fmt::format("  target: {{vocab_size: {}}}", model.target_vocabulary));
  }
  return model.covers_all_characters ? text + line("  character_coverage: 1.0") : text;
}

std::string data_section(const Project& project, const Recipe& recipe) {
  std::string text = "\ndata:\n" + line("train_features_file: " + whole_path(project.source_file("train"))) +
                     line("train_labels_file: " + whole_path(project.target_file("train"))) +
                     line("eval_features_file: " + whole_path(project.source_file("valid"))) +
                     line("eval_labels_file: " + whole_path(project.target_file("valid")));
  if (project.names_languages())
    text += line("source_language: " + project.source_ending) + line("target_language: " + project.target_ending);
  for (const auto& [side, prefix] :
       {std::pair{"features", project.prefixes.source}, {"labels", project.prefixes.target}}) {
    for (const char* set : {"train", "eval"})
      text += prefix.empty() ? "" : line(fmt::format("{}_{}_prefix: {}", set, side, Json(prefix).dump()));
  }
  if (project.general) {
    text += line("eval_sets:") + line("  general:", "Shows how much the model forgets.") +
            line("    features_file: " + whole_path(project.folder / kGeneralSources)) +
            line("    labels_file: " + whole_path(project.folder / kGeneralTargets));
    for (const auto& [side, prefix] :
         {std::pair{"features", project.general->source}, {"labels", project.general->target}})
      text += prefix.empty() ? "" : line(fmt::format("    {}_prefix: {}", side, Json(prefix).dump()));
  }
  text += line("filters: {duplicates: true}");
  return recipe.model ? text + subword_lines(*recipe.model) : text;
}

std::string params_section(const Recipe& recipe) {
  return std::string("\nparams:\n") + (recipe.model ? line("optimizer: Muon") : "") +
         line(fmt::format("learning_rate: {}", recipe.learning_rate), "Halve it if training diverges.") +
         line(fmt::format("optimizer_params: {{beta_2: 0.98, {}global_clipnorm: 1.0}}",
                          recipe.model ? "weight_decay: 0.1, " : "")) +
         line("decay_type: WarmupHoldDecay", "The rate falls to zero at the run's end.") +
         line(fmt::format("decay_params: {{warmup_steps: {}{}}}", recipe.warmup_steps,
                          recipe.decay_fraction ? fmt::format(", decay_fraction: {}", *recipe.decay_fraction) : "")) +
         line(fmt::format("label_smoothing: {}", recipe.label_smoothing)) + line("beam_width: 4") +
         line(fmt::format("length_penalty: {}", recipe.length_penalty));
}

// A model's own adapters come with it.
std::string lora_section(const Project& project, const Method& method) {
  return method.has_lora && !project.starts_with_adapters
             ? "\nmodel:\n" + line("lora: {rank: 16}", "Only small adapters train.")
             : "";
}

std::string storage_lines(const Method& method) {
  std::string text;
  for (std::string setting : Method{.storage = method.storage}.settings())
    text += line(setting.replace(setting.find('='), 1, ": ").substr(setting.find('.') + 1), "So that the model fits.");
  return text;
}

std::string train_section(const Recipe& recipe) {
  return "\ntrain:\n" + line("precision: auto", "16 bits where they are faster.") + storage_lines(recipe.method) +
         line("batch_type: tokens") + line("batch_size: 0", "Search for what the memory holds.") +
         line(fmt::format("effective_batch_size: {}", recipe.update_tokens), "Tokens in an update.") +
         line(fmt::format("maximum_features_length: {}", recipe.longest_sentence), "Longer pairs are left out.") +
         line(fmt::format("maximum_labels_length: {}", recipe.longest_sentence)) +
         line(fmt::format("max_epochs: {}", recipe.epochs),
              "Passes over the text. To finish sooner, add 'max_time: 2h'.") +
         line("save_checkpoints_steps: 1000") + line("keep_checkpoint_max: 3", "The best is kept besides.");
}

std::string eval_section(const Recipe& recipe) {
  const double epochs = recipe.epochs_between_evaluations;
  std::string text = "\neval:\n" + line(fmt::format("steps: {} epoch{}", epochs, epochs == 1 ? "" : "s")) +
                     line(recipe.scores_tags ? "scorers: [bleu, chrf, tags]" : "scorers: [bleu, chrf]");
  if (recipe.bleu_tokenizer != BleuTokenizer::k13a) {
    text += line("tokenize: " + kBleuTokenizerNames[static_cast<size_t>(recipe.bleu_tokenizer)],
                 "The target has no spaces between its words.");
  }
  // BLEU can stay at zero for a while, which is no reason to stop.
  return text +
         line(fmt::format("early_stopping: {{metric: bleu, steps: 5, min_step: {}}}", 10 * recipe.warmup_steps)) +
         line("export_on_best: bleu", "For CTranslate2, in the run's export folder.") + line("max_exports_to_keep: 1");
}

}  // namespace

std::string config_text(const Project& project, const Recipe& recipe) {
  return fmt::format(
             "# Written by 'nmt-train init'. {}\nmodel_dir: {}\n",
             recipe.model ? "It is yours to change." : "The model's shape and tokenizer come from --checkpoint_path.",
             whole_path(project.folder / "run")) +
         (recipe.model ? model_section(*recipe.model) : lora_section(project, recipe.method)) +
         data_section(project, recipe) + params_section(recipe) + train_section(recipe) + eval_section(recipe);
}

}  // namespace nmt
