#include "train/setup.h"

#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/shell_quote.h"
#include "base/units.h"
#include "checkpoint/best_checkpoint.h"
#include "checkpoint/other_trainers.h"
#include "checkpoint/saved_model.h"
#include "convert/exports.h"
#include "data/cache_builder.h"
#include "data/training_files.h"
#include "eval/notice_log.h"
#include "eval/set_references.h"
#include "lexicon/shortlist.h"
#include "run/model_dir.h"
#include "run/opennmt_tf_model.h"
#include "run/train_state.h"
#include "text/new_characters.h"
#include "text/pipeline_files.h"
#include "translate/input_check.h"

namespace nmt {
namespace {

// In model_dir, which all workers see.
constexpr const char* kConvertedStart = ".converted-start";

std::string fingerprint_of_path(const Path& path) { return fmt::format("{:016x}", hash_bytes(path.string())); }

// By the way from model_dir, which holds when both are moved.
std::string origin_of(const Path& checkpoint_path, const Path& model_dir) {
  return checkpoint_path.empty() ? ""
                                 : fingerprint_of_path(relative(absolute(checkpoint_path), absolute(model_dir)) / "");
}

void require_resumable(const Checkpoint& checkpoint) {
  if (checkpoint.can_resume) return;
  throw UserError(
      "'{}' holds only weights, so its run can't go on. To train from them, choose a new model_dir and give "
      "--checkpoint_path {} (without --continue_from_checkpoint).",
      checkpoint.name(), shell_quote(checkpoint.name()));
}

// The command that started a run from --checkpoint_path also resumes it.
void require_same_origin(const Checkpoint& latest, const Config& config, const RunOptions& options) {
  const Path& path = options.checkpoint_path;
  if (path.empty()) return;
  const std::string origin = latest.can_resume ? state_from_json_text(latest.training_state, latest.folder).origin : "";
  // Formats 1 and 2 have that of the whole path.
  if (origin == origin_of(path, config.model_dir) ||
      origin == fingerprint_of_path(weakly_canonical(absolute(path) / "")))
    return;
  const bool is_its_own = is_same_file(path, latest.folder) || is_same_file(path, config.model_dir);
  if (is_its_own && (options.continue_from_checkpoint || !latest.can_resume)) return;
  throw UserError(
      "'{}' holds a run that didn't start from --checkpoint_path '{}'. Choose a new model_dir to train from that "
      "checkpoint, or leave out --checkpoint_path to resume this run.",
      config.model_dir.string(), path.string());
}

// The command that trains, with update_vocab and its `own` options in place of train and those of train.
std::string command_to_update_vocab(const RunOptions& options, const Checkpoint& checkpoint, std::string_view own) {
  std::vector<std::string> words =
      without_options(options.invocation, {"--checkpoint_path", "--num_gpus", "--num_workers"});
  for (const char* flag : {"--with_eval", "--continue_from_checkpoint", "--horovod"}) std::erase(words, flag);
  if (const auto run_type = std::find(words.rbegin(), words.rend(), "train"); run_type != words.rend())
    words.erase(std::prev(run_type.base()));
  words.insert(words.end(), {"--checkpoint_path", checkpoint.name(), "update_vocab"});
  return fmt::format("{} {}", shell_command(words), own);
}

void require_protected(const DataConfig& data, const RunOptions& options, const TextPipeline& pipeline,
                       const Checkpoint& checkpoint) {
  const std::vector<std::string> missing = pipeline.missing_tokens(data);
  if (missing.empty()) return;
  throw UserError("'{}' lacks the protected token {}. Add all such tokens, then train from the new folder:\n{}",
                  checkpoint.name(), missing.front(),
                  command_to_update_vocab(options, checkpoint, "--output_dir with-tags"));
}

// Of a model that was trained before, on other text.
void warn_of_other_usage(const DataConfig& data, const ModelDescription& model) {
  constexpr int64_t kPairsChecked = 100;
  for (const ParallelFiles& files : data.train_files) {
    if (const auto [source, target] = languages_of(files); model.usage.is_reversed(source, target)) {
      log::warning(
          "the model translates from {1} to {0}, but '{2}' is read from {0} to {1}. Swap the sides, or set "
          "data.source_language and data.target_language.",
          source, target, files.source.string());
    }
    const Prefixes& known = files.prefixes;
    ModelUsage usage = model.usage;  // A new prefix or token is what this run will teach it.
    usage.untrained_tokens.clear();
    for (const auto& [prefix, trained] :
         {std::pair{&known.source, &usage.source_prefixes}, {&known.target, &usage.target_prefixes}}) {
      if (!prefix->empty()) trained->insert(*prefix);
    }
    const InputCheck check(model.pipeline, usage);
    NoticeLog notices(usage, "data.train_", files.source);
    notices.warn_of_input(check.check_prefixes(known));
    PairReader reader(files);
    for (TextPair pair; reader.pairs_read() < kPairsChecked && reader.next(pair);)
      notices.warn_of_input(check.check_source(pair.source, known.source), reader.line());
  }
}

void warn_of_unwritable_characters(const DataConfig& data, const RunOptions& options, const TextPipeline& pipeline,
                                   const Checkpoint& checkpoint) {
  constexpr int64_t kPairsChecked = 100'000;
  if (!pipeline.has_subwords()) return;
  CharacterCounts targets;
  for (const ParallelFiles& files : data.train_files) {
    PairReader reader(files);
    for (TextPair pair; reader.pairs_read() < kPairsChecked && reader.next(pair);) {
      if (pair.target.size() <= TextPipeline::kMostInputBytes) targets.add(pipeline.masker.mask(pair.target).text);
    }
  }
  const std::vector<std::string> lacking = unwritable_characters(pipeline.target, targets);
  if (lacking.empty()) return;
  log::warning(
      "this model can't write {} of the targets, such as '{}', and won't learn to. init adds those by itself. With "
      "this configuration, add them and then train from the new folder:\n{}",
      count_of(std::ssize(lacking), "character"), lacking.front(),
      command_to_update_vocab(options, checkpoint, "--add_characters --output_dir with-characters"));
}

// That of the main validation set, or else of all the training text.
std::string default_prefix(const Config& config, std::string Prefixes::* side) {
  if (!config.data.eval_sets.empty()) return config.data.eval_sets.front().files.prefixes.*side;
  const auto& parts = config.data.train_files;
  const std::string& first = parts.front().prefixes.*side;
  return std::ranges::all_of(parts, [&](const ParallelFiles& files) { return files.prefixes.*side == first; }) ? first
                                                                                                               : "";
}

void note_scoring(ModelDescription& model, const Config& config, std::span<const ValidationSet> validation) {
  const ScoringConfig& scoring = config.eval.scoring;
  const References main_set =
      validation.empty() ? References({Lines()}) : references_of(validation.front(), model.pipeline);
  model.usage.bleu_tokenizer = kBleuTokenizerNames[static_cast<size_t>(main_set.fit(scoring).tokenize)];
  model.usage.is_tokenizer_automatic = scoring.tokenize == BleuTokenizer::kAuto;
  model.usage.lowercase = scoring.lowercase;
  model.usage.scored_with = config.infer.files_in_use();
}

// The configuration's, over those that the model came with. Its languages and prefixes are now this run's.
TranslateOptions options_of_run(const Config& config, const ModelUsage& usage) {
  Prefixes prefixes{config.translate.value("features_prefix", ""), config.translate.value("labels_prefix", "")};
  TranslateOptions options = options_to_translate(config, usage, &prefixes);
  if (prefixes != Prefixes()) prefixes = usage.languages.signalled(prefixes, options.languages);
  for (const auto side : {&Prefixes::source, &Prefixes::target})
    options.prefixes.*side = (options.prefixes.*side).empty() ? default_prefix(config, side) : prefixes.*side;
  const auto [source, target] = languages_of(config.data.train_files.front());
  if (!source.empty()) options.languages.source = source;
  if (!target.empty()) options.languages.target = target;
  return options;
}

// Turns the usage that the model came with into that of this run.
void update_usage(ModelUsage& usage, const Config& config, const CorpusSummary& corpus, Start start, bool masks) {
  usage.options = options_of_run(config, usage);
  constexpr int64_t kUsualLongest = 200;  // For a model whose earlier text is unknown.
  const int64_t earlier = start == Start::kFineTune && usage.longest_source == 0 ? kUsualLongest : usage.longest_source;
  usage.longest_source = std::max(earlier, corpus.longest.source);
  for (const ParallelFiles& files : config.data.train_files) {
    const auto [source, target] = languages_of(files);
    usage.languages.add_trained({source, target, files.prefixes});
    usage.source_prefixes.insert(files.prefixes.source);
    usage.target_prefixes.insert(files.prefixes.target);
  }
  std::set<std::string> unseen(corpus.unseen_tokens.begin(), corpus.unseen_tokens.end());
  std::set<NumberedToken::Role> trained_roles;  // Renumbering trains all the tokens of a role.
  if (masks && config.data.augmentation.copy > 0) trained_roles.insert(NumberedToken::Role::kAlone);
  for (const NumberedToken& token : NumberedToken::all()) {
    if (masks && !unseen.contains(token.text())) trained_roles.insert(token.role);
  }
  for (const NumberedToken& token : NumberedToken::all()) {
    if (trained_roles.contains(token.role)) unseen.erase(token.text());
  }
  for (const std::string& mark : config.data.marks) unseen.erase(mark);
  if (start == Start::kFresh) usage.untrained_tokens = unseen;
  std::erase_if(usage.untrained_tokens, [&](const std::string& token) { return !unseen.contains(token); });
}

// A model's shortlist must have the words of all its training text, or else it has none.
void update_shortlist(ModelDescription& model, const Corpus& corpus, Start start, int threads) {
  std::string& text = model.usage.shortlist;
  if (!model.usage.options.shortlist) {
    text.clear();
    return;
  }
  if (start == Start::kFineTune && text.empty())
    log::warning(
        "this model has no shortlist, so it will use only the words of this corpus. Remove infer.shortlist to keep the "
        "others.");
  Shortlist shortlist(model.pipeline, text);
  shortlist.learn(corpus.sample(), threads);
  text = shortlist.to_text();
}

// Adapters can be added only where a new run starts.
ModelDescription describe_to_train(const Config& config, const Checkpoint& checkpoint, Start start) {
  ModelDescription model = describe_checkpoint(config, checkpoint);
  if (start == Start::kFineTune) model.pipeline.take_newest_rules();
  const ModelSpec trained = model.spec;
  LoraSpec& lora = model.spec.lora = config.model(trained).lora;
  if (trained.has_lora() || start != Start::kFineTune) require_same_lora(model.spec, trained, checkpoint.name());
  if (model.spec.has_lora() && !trained.has_lora()) {
    const auto [source, target] = lora.new_tokens.value_or(model.usage.new_tokens);
    if (source >= model.vocabulary().source || target >= model.vocabulary().target)
      throw UserError("model.lora.new_tokens is more than the vocabulary has. Lower it, or remove it.");
    lora.new_tokens = {source, target};
  }
  model.usage.new_tokens = {};
  model.usage.origin.is_unchanged = model.usage.origin.is_unchanged && model.spec.has_lora() &&
                                    lora.new_tokens.value_or(model.usage.new_tokens) == model.usage.new_tokens;
  return model;
}

std::optional<Checkpoint> starting_checkpoint(const RunOptions& options) {
  if (options.checkpoint_path.empty()) return std::nullopt;
  if (!options.continue_from_checkpoint) return open_best_checkpoint(options.checkpoint_path, options.wants_latest);
  Checkpoint checkpoint = open_checkpoint(options.checkpoint_path, CheckpointUse::kTrain);
  require_resumable(checkpoint);
  return checkpoint;
}

}  // namespace

TrainingInputs prepare_training(const Config& config, const RunOptions& options, int threads,
                                std::span<const ValidationSet> validation) {
  refuse_training_in_opennmt_tf(config, options);
  require_folder_for_training(require_model_dir(config));
  const Path of_opennmt_tf = find_opennmt_tf_checkpoint(options.checkpoint_path);
  // A first start checks the files before it creates anything. A later one needn't read them at all.
  std::optional<int64_t> lines;
  std::optional<Checkpoint> checkpoint;
  if (checkpoint_steps(config.model_dir).empty()) {
    if (of_opennmt_tf.empty()) checkpoint = starting_checkpoint(options);
    lines = check_training_files(config.data);
  }
  auto lock = lock_model_dir(config.model_dir);
  std::filesystem::remove_all(config.model_dir / kConvertedStart);
  if (lines && !of_opennmt_tf.empty()) {
    const CheckpointUse use = options.continue_from_checkpoint ? CheckpointUse::kTrain : CheckpointUse::kTranslate;
    checkpoint = open_opennmt_tf(of_opennmt_tf, config, use, config.model_dir / kConvertedStart);
  }
  Start start = !checkpoint ? Start::kFresh : options.continue_from_checkpoint ? Start::kContinue : Start::kFineTune;
  Folder folder(config.model_dir);
  if (const auto latest = latest_checkpoint(config.model_dir, CheckpointUse::kTrain)) {
    const bool is_imported = latest->step == 0 && !latest->can_resume;
    if (!is_imported) require_resumable(*latest);
    require_same_origin(*latest, config, options);
    checkpoint = latest;
    start = is_imported ? Start::kFineTune : Start::kResume;
  }
  ModelDescription model = checkpoint ? describe_to_train(config, *checkpoint, start) : describe_new_model(config);
  model.usage.options.with(config.translate);  // A contradiction is refused before the text is read.
  model.pipeline.add_prefix_tokens(config.data);
  const auto check_files = [&] {
    if (checkpoint) require_protected(config.data, options, model.pipeline, *checkpoint);
    return lines ? *lines : check_training_files(config.data);
  };
  Corpus corpus(prepare_cache(config.data, config.model_dir, model.pipeline, threads, validation, check_files),
                config.data, model.pipeline, threads);
  report_corpus(corpus.summary(), config.data, model.pipeline);
  if (start == Start::kFineTune && checkpoint) {
    warn_of_other_usage(config.data, model);
    warn_of_unwritable_characters(config.data, options, model.pipeline, *checkpoint);
  }
  update_usage(model.usage, config, corpus.summary(), start, model.pipeline.masker.is_on());
  update_shortlist(model, corpus, start, threads);
  note_scoring(model, config, validation);
  if (model.spec.has_lora() && config.params.optimizer.moving_average_decay) {
    log::warning(
        "train.moving_average_decay averages each of LoRA's small matrices by itself, which is only near the average "
        "of the models. train.average_last_checkpoints is exact.");
  }
  if (config.eval.export_on_best)
    check_export(config.eval.export_format, config.data, model.spec, model.pipeline, model.usage);
  if (const ModelSpec& spec = model.spec;
      config.params.consistency_weight > 0 &&
      spec.dropout + spec.attention_dropout + spec.ffn_dropout + spec.lora.dropout == 0)
    throw UserError(
        "params.consistency_weight compares two passes under dropout, and there is none. Set model.dropout.");
  return {std::move(lock),
          std::move(folder),
          std::move(model),
          std::move(corpus),
          start,
          origin_of(options.checkpoint_path, config.model_dir)};
}

TrainingInputs read_prepared_training(const Config& config, Start start, const Path& checkpoint) {
  const CheckpointUse use = start == Start::kFineTune ? CheckpointUse::kTranslate : CheckpointUse::kTrain;
  ModelDescription model = checkpoint.empty() ? describe_new_model(config)
                                              : describe_to_train(config, open_checkpoint(checkpoint, use), start);
  model.pipeline.add_prefix_tokens(config.data);
  Corpus corpus(open_prepared_cache(config.data, config.model_dir, model.pipeline), config.data, model.pipeline);
  update_usage(model.usage, config, corpus.summary(), start, model.pipeline.masker.is_on());
  update_shortlist(model, corpus, start, /*threads=*/1);
  return {nullptr, config.model_dir, std::move(model), std::move(corpus), start};
}

}  // namespace nmt
