#include "cli/command_line.h"

#include <boost/program_options.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/nearest_name.h"
#include "base/units.h"
#include "cli/options.h"

namespace nmt {
namespace {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

const std::map<std::string, std::string> kRefusedOptions = {
    {"--model", "models are not Python files here. Use --model_type, and the configuration's model section"},
};

const std::map<std::string, std::string> kHarmlessOptions = {
    {"gpu_allow_growth", "memory always grows on demand"},
    {"inter_op_parallelism_threads", "operations run one after another"},
    {"jit_compile", "the kernels are compiled already"},
    {"eager_execution", "there is no graph"},
};

// The first run type's name that isn't the one value of the option before it. It ends a --config or --set list.
Words::const_iterator find_run_type(const Words& arguments) {
  const po::options_description options = global_options();
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (std::ranges::count(run_type_names(), *word) > 0) return word;
    const auto* option =
        word->starts_with("--") && word->size() > 2 ? options.find_nothrow(word->substr(2), false) : nullptr;
    if (option != nullptr && option->semantic()->min_tokens() > 0 && word + 1 != arguments.end()) ++word;
  }
  return arguments.end();
}

void store(const Words& words, const po::options_description& options, po::variables_map& values) {
  constexpr int kStyle = po::command_line_style::default_style ^ po::command_line_style::allow_guessing;
  try {
    po::parsed_options parsed = po::command_line_parser(words).options(options).style(kStyle).run();
    for (po::option& option : parsed.options) {
      if (!option.string_key.empty()) continue;
      if (options.find_nothrow("data", false) == nullptr) {
        throw UserError("'{}' belongs to no option. Put quotes around a path with spaces; see nmt-train --help.",
                        option.value.front());
      }
      option.string_key = "data";
    }
    po::store(parsed, values);
  } catch (const po::unknown_option& error) {
    const std::string name = error.get_option_name().substr(0, error.get_option_name().find('='));
    if (kRefusedOptions.contains(name)) throw UserError("{} is not supported: {}.", name, kRefusedOptions.at(name));
    Words names;
    for (const auto& option : options.options()) names.push_back("--" + option->long_name());
    throw UserError("unknown option {}.{} See nmt-train --help.", name, did_you_mean(name, names));
  } catch (const po::error& error) {
    throw UserError("{}. See nmt-train --help.", error.what());
  }
}

template <typename T>
std::optional<T> given(const po::variables_map& values, const char* name) {
  return values.count(name) > 0 ? std::optional(values[name].as<T>()) : std::nullopt;
}

size_t choose(const po::variables_map& values, const char* name, const Words& choices) {
  const std::string value = given<std::string>(values, name).value_or(choices.front());
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    throw UserError("--{} is '{}', but it must be one of: {}.", name, value, fmt::join(choices, ", "));
  return found - choices.begin();
}

int64_t count_given(const po::variables_map& values, const char* name, int64_t fallback, int64_t lowest,
                    int64_t highest = INT32_MAX) {
  const int64_t value = given<int64_t>(values, name).value_or(fallback);
  if (value < lowest || value > highest)
    throw UserError("--{} is {}, but it must be from {} to {}.", name, value, lowest, highest);
  return value;
}

// Of an option that takes one path for some run types, and a list for others.
std::vector<Path> paths_given(const po::variables_map& values, const char* name) {
  if (values.count(name) == 0) return {};
  if (const auto* one = boost::any_cast<std::string>(&values[name].value())) return {*one};
  return {values[name].as<Words>().begin(), values[name].as<Words>().end()};
}

void read_log_level(const po::variables_map& values) {
  const size_t level = choose(values, "log_level", {"INFO", "DEBUG", "NOTSET", "WARNING", "ERROR", "CRITICAL"});
  log::lowest_level = level < 3 ? log::Level::kInfo : level == 3 ? log::Level::kWarning : log::Level::kError;
}

void read_global_options(const po::variables_map& values, CommandLine& command) {
  read_log_level(values);
  command.sources.files = paths_given(values, "config");
  command.sources.assignments = given<Words>(values, "set").value_or(Words{});
  command.sources.model_type = given<std::string>(values, "model_type");
  command.sources.model_dir = given<std::string>(values, "model_dir");
  command.sources.run_dir = given<std::string>(values, "run_dir");
  command.sources.data_dir = given<std::string>(values, "data_dir");
  command.sources.auto_config = values["auto_config"].as<bool>();
  command.sources.mixed_precision = values["mixed_precision"].as<bool>();
  for (const auto& [name, reason] : kHarmlessOptions) {
    if (values.count(name) > 0 && !values[name].defaulted())
      command.notes.push_back(fmt::format("--{} has no effect: {}.", name, reason));
  }
  command.run.checkpoint_path = given<std::string>(values, "checkpoint_path").value_or("");
  command.run.seed = command.sources.seed = given<int64_t>(values, "seed");
  command.run.device = given<std::string>(values, "device").value_or("auto");
  command.run.threads = static_cast<int>(count_given(values, "intra_op_parallelism_threads", 0, 0, 1024));
}

VocabularyRequest read_vocabulary_request(const po::variables_map& values) {
  VocabularyRequest request{
      .files = paths_given(values, "data"),
      .from_vocab = given<std::string>(values, "from_vocab").value_or(""),
      .from_sentencepiece_format = choose(values, "from_format", {"default", "sentencepiece"}) == 1,
      .save_vocab = given<std::string>(values, "save_vocab").value_or(""),
      .min_frequency = count_given(values, "min_frequency", 1, 0),
      .size = count_given(values, "size", 0, 0, kMaxVocabularySize),
      .size_multiple = count_given(values, "size_multiple", 1, 1, 65536),
      .without_sequence_tokens = values["without_sequence_tokens"].as<bool>()};
  if (const auto words = given<Words>(values, "sentencepiece")) {
    SubwordOptions& options = request.sentencepiece.emplace();
    for (const std::string& word : *words) {
      const size_t equals = word.find('=');
      if (equals == std::string::npos) request.files.emplace_back(word);
      if (equals != std::string::npos) options[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }
  return request;
}

void check_run_type_options(const po::variables_map& values, CommandLine& command) {
  const std::map<std::string, Words> required = {{"infer", {"features_file"}},
                                                 {"score", {"features_file", "predictions_file"}},
                                                 {"bleu", {"predictions_file", "labels_file"}},
                                                 {"average_checkpoints", {"output_dir"}},
                                                 {"export", {"output_dir"}},
                                                 {"import", {"input_dir", "output_dir"}},
                                                 {"update_vocab", {"output_dir"}},
                                                 {"build_vocab", {"save_vocab"}}};
  for (const std::string& name : required.contains(command.run_type) ? required.at(command.run_type) : Words()) {
    if (name == "output_dir" ? command.output.empty() : values.count(name) == 0)
      throw UserError("{} needs --{}. See nmt-train {} --help.", command.run_type, name, command.run_type);
  }
  for (const char* name : {"config", "set", "model_type", "auto_config", "model_dir", "run_dir", "data_dir", "seed"}) {
    if (command.run_type == "init" && values.count(name) > 0 && !values[name].defaulted())
      throw UserError("init writes a configuration, and reads none. Give --{} to train instead.", name);
  }
  const bool lacks_labels = !command.features_file.empty() && command.labels_files.empty() &&
                            !pair_files(command.features_file, command.features_file).is_one_file();
  if (command.run_type == "eval" && (lacks_labels || (command.features_file.empty() && !command.labels_files.empty())))
    throw UserError("eval needs both --features_file and --labels_file, or neither; a .tsv or .tmx file is both.");
  if (command.run.continue_from_checkpoint && command.run.checkpoint_path.empty())
    command.notes.emplace_back(
        "--continue_from_checkpoint has no effect without --checkpoint_path: a run in model_dir always goes on.");
}

void read_worker_options(const po::variables_map& values, CommandLine& command) {
  constexpr int64_t kMostWorkers = 256;
  command.gpus = static_cast<int>(count_given(values, "num_gpus", 1, 1, kMostWorkers));
  command.cpu_workers = static_cast<int>(count_given(values, "num_workers", 1, 1, kMostWorkers));
  command.horovod = given<bool>(values, "horovod").value_or(false);
  std::string& device = command.run.device;
  if (command.gpus > 1 && values.count("num_workers") > 0)
    throw UserError("--num_gpus is for cards and --num_workers for the CPU. Give only one of them.");
  if (command.gpus > 1 && device != "auto" && device != "cuda")
    throw UserError("--num_gpus can't go with --device {}. Choose the cards with CUDA_VISIBLE_DEVICES.", device);
  if (values.count("num_workers") > 0 && device != "auto" && device != "cpu")
    throw UserError("--num_workers starts CPU workers, so it can't go with --device {}. Use --num_gpus.", device);
  if (command.gpus > 1) device = "cuda";
  if (values.count("num_workers") > 0) device = "cpu";
}

void read_run_type_options(const po::variables_map& values, CommandLine& command) {
  command.with_eval = given<bool>(values, "with_eval").value_or(false);
  command.predict = given<bool>(values, "predict").value_or(false);
  command.features_file = given<std::string>(values, "features_file").value_or("");
  command.labels_files = paths_given(values, "labels_file");
  command.predictions_files = paths_given(values, "predictions_file");
  command.all_checkpoints = given<bool>(values, "all_checkpoints").value_or(false);
  command.log_prediction_time = given<bool>(values, "log_prediction_time").value_or(false);
  command.run.continue_from_checkpoint = given<bool>(values, "continue_from_checkpoint").value_or(false);
  command.max_count = count_given(values, "max_count", command.max_count, 1);
  for (const char* name : {"output_file", "export_dir", "output_dir"})
    command.output = given<std::string>(values, name).value_or(command.output);
  for (const char* name : {"export_format", "format"}) {
    if (values.count(name) > 0) command.format = static_cast<ExportFormat>(choose(values, name, kExportFormatNames));
  }
  if (command.run_type == "build_vocab") command.vocabulary = read_vocabulary_request(values);
  const auto path = [&](const char* name) { return given<std::string>(values, name).value_or(""); };
  command.sentence_splitter = path("sentence_splitter");
  command.import = {path("input_dir"), command.output, path("source_tokenizer"), path("target_tokenizer")};
  command.init = {paths_given(values, "data"),
                  {path("source_language"), path("target_language")},
                  command.output,
                  command.run.checkpoint_path};
  command.vocabulary_update = {path("src_vocab"), path("tgt_vocab"), command.output};
  command.tokenizer_config = given<std::string>(values, "tokenizer_config").value_or("");
  command.metric = kMetricNames[choose(values, "metric", kMetricNames)];
  command.scoring = {static_cast<BleuTokenizer>(choose(values, "tokenize", kBleuTokenizerNames)),
                     given<bool>(values, "lowercase").value_or(false)};
  if (const auto memory = given<std::string>(values, "memory")) {
    command.memory = parse_bytes(*memory);
    if (command.memory.value_or(0) < kMiB)
      throw UserError("--memory is '{}', but it must be a size with its unit, such as 11GiB.", *memory);
    if (!command.predict)
      throw UserError("--memory goes with --predict. To limit a real search, set train.memory_limit.");
  }
  read_worker_options(values, command);
  check_run_type_options(values, command);
}

}  // namespace

CommandLine parse_command_line(const Words& arguments) {
  CommandLine command;
  const auto run_type = find_run_type(arguments);
  const bool has_run_type = run_type != arguments.end();
  if (has_run_type) command.run_type = *run_type;
  const bool asks_for_text = std::ranges::any_of(arguments, [](const std::string& word) {
    return word == "--help" || word == "-h" || word == "--version" || word == "-v";
  });
  if (!has_run_type && !asks_for_text) {
    const auto last_word = std::find_if(arguments.rbegin(), arguments.rend(),
                                        [](const std::string& word) { return !word.starts_with("-"); });
    const std::string word = last_word != arguments.rend() ? *last_word : "";
    const std::string nearest = nearest_name(word, run_type_names());
    throw UserError("no run type was given.{} The run types are: {}. See nmt-train --help.",
                    !nearest.empty() ? fmt::format(" Did you mean '{}' for '{}'?", nearest, word) : "",
                    fmt::join(run_type_names(), ", "));
  }
  po::options_description options = global_options();
  options.add(options_of(command.run_type));
  po::variables_map values;
  store({arguments.begin(), run_type}, options, values);
  if (has_run_type) store({run_type + 1, arguments.end()}, options, values);
  if (asks_for_text) {
    command.asks_for_version = values["version"].as<bool>();
    command.help = help_for(command.run_type);
    return command;
  }
  read_global_options(values, command);
  read_run_type_options(values, command);
  return command;
}

}  // namespace nmt
