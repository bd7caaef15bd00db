#include "cli/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace nmt {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 110;

enum class Takes : uint8_t { kNothing, kText, kNumber, kList, kListOrNothing };

struct Option {
  const char* name;
  Takes takes;
  const char* placeholder;
  const char* help;
};

struct RunType {
  std::string_view name;
  std::string_view purpose;
  std::string_view example;
  std::vector<Option> options;
};

constexpr Option flag(const char* name, const char* help) { return {name, Takes::kNothing, "", help}; }
constexpr Option text(const char* name, const char* placeholder, const char* help) {
  return {name, Takes::kText, placeholder, help};
}
constexpr Option number(const char* name, const char* help) { return {name, Takes::kNumber, "N", help}; }
constexpr Option list(const char* name, const char* placeholder, const char* help) {
  return {name, Takes::kList, placeholder, help};
}

constexpr const char* kForOpenNmt = "Accepted for OpenNMT-tf's sake, with no effect";

const std::vector<Option> kGlobalOptions = {
    list("config", "FILE...", "YAML files; later ones win"),
    list("set", "KEY=VALUE...", "Settings that win over the files, such as train.max_step=1000"),
    text("model_type", "NAME",
         "Transformer (the default), TransformerTiny or TransformerBig, each also with SharedEmbeddings or Relative "
         "after its name"),
    flag("auto_config", "Start from OpenNMT-tf's recommended settings"),
    flag("mixed_precision", "Use 16 bits where they are faster, as train.precision: auto does"),
    text("model_dir", "FOLDER", "Replaces the configuration's model_dir"),
    text("run_dir", "FOLDER", "Goes before model_dir"),
    text("data_dir", "FOLDER", "Goes before each path of the data section that it has"),
    text("checkpoint_path", "FOLDER", "The checkpoint to use, or to train from (default: model_dir's latest)"),
    number("seed", "Decides the first weights, the order of the pairs, dropout and sampling"),
    text("device", "NAME", "auto (the default), cpu, cuda or cuda:N"),
    number("intra_op_parallelism_threads", "CPU threads (default: one for each core)"),
    text("log_level", "LEVEL", "INFO (the default), WARNING or ERROR"),
    flag("gpu_allow_growth", kForOpenNmt),
    number("inter_op_parallelism_threads", kForOpenNmt),
    flag("jit_compile", kForOpenNmt),
    flag("eager_execution", kForOpenNmt),
    flag("version,v", "Print the version"),
    flag("help,h", "Print this help, or a run type's"),
};

const std::vector<RunType> kRunTypes = {
    {"init",
     "Divide a corpus, and write a configuration that suits it and this machine",
     "init corpus.en corpus.de",
     {text("output_dir", "FOLDER", "A new folder (default: named for the languages, as en-de)"),
      text("source_language", "CODE", "Such as en (default: from the file's name, or a TMX file's header)"),
      text("target_language", "CODE", "Such as de"),
      list("data", "FILE...", "Source and target, or one .tmx or .tsv file; the option's name may be left out")}},
    {"train",
     "Train a model, or go on with the one in model_dir",
     "--config my.yml train --with_eval",
     {flag("with_eval", "Score the validation set every eval.steps, and at the end"),
      flag("continue_from_checkpoint", "Take --checkpoint_path's step and optimizer too, not only its weights"),
      number("num_gpus", "Train on this many cards, in a process each"),
      number("num_workers", "Train in this many processes on the CPU"),
      flag("horovod", "Join the job that mpiexec or srun started, which happens without it too")}},
    {"autotune",
     "Search for the batch size, and nothing else",
     "--config my.yml autotune --predict --memory 11GiB",
     {flag("predict", "Calculate an estimate instead of searching"),
      text("memory", "SIZE", "The card to estimate for, such as 11GiB")}},
    {"eval",
     "Score a checkpoint on a pair of files",
     "--config my.yml eval --features_file test.en --labels_file test.de",
     {text("features_file", "FILE", "Source sentences (default: data.eval_features_file)"),
      list("labels_file", "FILE...", "Their references (default: data.eval_labels_file)"),
      flag("all_checkpoints", "Print a table of every checkpoint and their average")}},
    {"infer",
     "Translate a file",
     "--config my.yml infer --features_file test.en --predictions_file test.out",
     {text("features_file", "FILE", "Source sentences, one a line; - is standard input"),
      text("predictions_file", "FILE", "Where the translations go (default: standard output)"),
      flag("log_prediction_time", "Log the speed")}},
    {"score",
     "Give the model's loss on each of some translations",
     "--config my.yml score --features_file test.en --predictions_file test.de",
     {text("features_file", "FILE", "Source sentences, one a line"),
      text("predictions_file", "FILE", "Their translations"),
      text("output_file", "FILE", "Where the scores go (default: standard output)")}},
    {"export",
     "Write a model to deploy",
     "--config my.yml export --output_dir en-de --format ctranslate2_int8",
     {text("output_dir", "FOLDER", "A new folder, or an earlier export"),
      text("format", "NAME",
           "ctranslate2, ctranslate2_float16, ctranslate2_int8, ctranslate2_int8_float16, argos or checkpoint "
           "(default: eval.export_format)"),
      text("sentence_splitter", "PACKAGE",
           "For argos: another Argos package, whose sentence splitter is to go into this one"),
      text("export_dir", "FOLDER", "The same as --output_dir"), text("export_format", "NAME", "The same as --format")}},
    {"average_checkpoints",
     "Average the latest checkpoints",
     "--config my.yml average_checkpoints --output_dir avg --max_count 5",
     {text("output_dir", "FOLDER", "Where the average goes"), number("max_count", "How many (default: 8)")}},
    {"import",
     "Turn a CTranslate2 model or an Argos package into a model_dir",
     "import --input_dir translate-en_de.argosmodel --output_dir general",
     {text("input_dir", "PATH", "The model's folder, or the package"), text("output_dir", "FOLDER", "A new folder"),
      text("source_tokenizer", "FILE", "Its SentencePiece model, if that isn't in the folder"),
      text("target_tokenizer", "FILE", "The target's, if it has its own")}},
    {"update_vocab",
     "Give a checkpoint other vocabularies, and the corpus's protected tokens",
     "--config my.yml --checkpoint_path general update_vocab --output_dir with-tags",
     {text("output_dir", "FOLDER", "A new folder"),
      text("src_vocab", "FILE", "The new source vocabulary (default: as it is)"),
      text("tgt_vocab", "FILE", "The new target vocabulary")}},
    {"build_vocab",
     "Make an OpenNMT-tf vocabulary, from the files named after the options",
     "build_vocab --size 50000 --save_vocab vocab.txt train.txt",
     {text("save_vocab", "FILE", "Where it goes; with --sentencepiece, the name before .model and .vocab"),
      number("size", "The most tokens to keep (default: all)"),
      number("min_frequency", "Leave out rarer tokens"),
      number("size_multiple", "Add fillers until the size, with <unk>, is a multiple of this"),
      text("from_vocab", "FILE", "Start from this vocabulary"),
      text("from_format", "NAME", "Its format: default or sentencepiece"),
      flag("without_sequence_tokens", "Leave out <s> and </s>"),
      text("tokenizer_config", "FILE", "A SentencePiece or space tokenizer's configuration, or the same as JSON"),
      {"sentencepiece", Takes::kListOrNothing, "KEY=VALUE...", "Learn a SentencePiece model, with these options"},
      list("data", "FILE...", "The text; the option's name may be left out")}},
    {"bleu",
     "Score translations against references",
     "bleu --predictions_file test.out --labels_file test.de",
     {list("predictions_file", "FILE...", "Translations, one a line; later files are compared with the first"),
      list("labels_file", "FILE...", "One or more references"),
      text("metric", "NAME", "bleu (the default), chrf or chrf++"),
      text("tokenize", "NAME", "For BLEU: 13a (the default), intl, zh, char or none"),
      flag("lowercase", "Ignore letter case")}},
    {"doctor", "Describe the device, and test the kernels on it", "doctor", {}},
};

const po::value_semantic* value_of(const Option& option) {
  if (option.takes == Takes::kNothing) return po::bool_switch();
  if (option.takes == Takes::kText) return po::value<std::string>()->value_name(option.placeholder);
  if (option.takes == Takes::kNumber) return po::value<int64_t>()->value_name(option.placeholder);
  auto* words = po::value<std::vector<std::string>>()->multitoken()->composing()->value_name(option.placeholder);
  return option.takes == Takes::kList ? words : words->zero_tokens();
}

po::options_description describe_options(const std::string& title, const std::vector<Option>& options) {
  po::options_description description(title, kHelpWidth);
  for (const Option& option : options) description.add_options()(option.name, value_of(option), option.help);
  return description;
}

}  // namespace

std::vector<std::string> run_type_names() {
  std::vector<std::string> names;
  std::ranges::transform(kRunTypes, std::back_inserter(names),
                         [](const RunType& type) { return std::string(type.name); });
  return names;
}

po::options_description global_options() { return describe_options("Options", kGlobalOptions); }

po::options_description options_of(std::string_view run_type) {
  const auto type = std::ranges::find(kRunTypes, run_type, &RunType::name);
  return describe_options(fmt::format("Options of {}", run_type),
                          type == kRunTypes.end() ? std::vector<Option>() : type->options);
}

std::string help_for(std::string_view run_type) {
  std::ostringstream help;
  help << "Usage: nmt-train [options] RUN_TYPE [its options]\n\n";
  for (const RunType& type : kRunTypes) {
    if (run_type.empty()) help << fmt::format("  {:<21}{}\n", type.name, type.purpose);
    if (run_type == type.name)
      help << type.purpose << ":\n  nmt-train " << type.example << "\n\n" << options_of(run_type);
  }
  help << "\n" << global_options();
  return help.str();
}

}  // namespace nmt
