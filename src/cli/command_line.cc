#include "cli/command_line.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/program_options.hpp>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/nearest_name.h"
#include "base/units.h"

namespace nmt {
namespace {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

constexpr unsigned kHelpWidth = 110;

struct RunType {
  std::string_view name;
  std::string_view purpose;
  std::string_view example;
};

constexpr std::array kRunTypes = {
    RunType{"train", "Train a model, or go on with the one in model_dir", "--config my.yml train --with_eval"},
    RunType{"autotune", "Search for the batch size, and nothing else",
            "--config my.yml autotune --predict --memory 11GiB"},
    RunType{"eval", "Score a checkpoint on a pair of files",
            "--config my.yml eval --features_file test.en --labels_file test.de"},
    RunType{"infer", "Translate a file", "--config my.yml infer --features_file test.en --predictions_file test.out"},
    RunType{"bleu", "Score translations against references", "bleu --predictions_file test.out --labels_file test.de"},
    RunType{"doctor", "Describe the device, and test the kernels on it", "doctor"},
};

constexpr std::array<std::string_view, 6> kUnbuiltRunTypes = {"score",        "export", "average_checkpoints",
                                                              "update_vocab", "import", "build_vocab"};
constexpr std::array<std::string_view, 5> kUnbuiltOptions = {"--num_gpus", "--num_workers", "--horovod",
                                                             "--continue_from_checkpoint", "--data_dir"};

po::typed_value<std::string>* text(const char* placeholder) {
  return po::value<std::string>()->value_name(placeholder);
}
po::typed_value<Words>* list(const char* placeholder) {
  return po::value<Words>()->multitoken()->composing()->value_name(placeholder);
}

po::options_description global_options() {
  po::options_description options("Options", kHelpWidth);
  const auto add = [&](const char* name, const po::value_semantic* value, const char* help) {
    options.add_options()(name, value, help);
  };
  add("config", list("FILE..."), "YAML files; later ones win");
  add("set", list("KEY=VALUE..."), "Settings that win over the files, such as train.max_step=1000");
  add("model_type", text("NAME"),
      "Transformer (the default), TransformerTiny or TransformerBig, each also with SharedEmbeddings after its name");
  add("auto_config", po::bool_switch(), "Start from OpenNMT-tf's recommended settings");
  add("mixed_precision", po::bool_switch(), "Use 16 bits where they are faster, as train.precision: auto does");
  add("model_dir", text("FOLDER"), "Replaces the configuration's model_dir");
  add("checkpoint_path", text("FOLDER"), "The checkpoint for eval and infer (default: the latest)");
  add("seed", po::value<int64_t>()->value_name("N"), "Decides the first weights, the order of the pairs, and dropout");
  add("device", text("NAME"), "auto (the default), cpu, cuda or cuda:N");
  add("intra_op_parallelism_threads", po::value<int>()->value_name("N"), "CPU threads (default: one for each core)");
  add("gpu_allow_growth", po::bool_switch(), "Accepted for OpenNMT-tf's sake: memory always grows on demand");
  add("version", po::bool_switch(), "Print the version");
  add("help,h", po::bool_switch(), "Print this help, or a run type's");
  return options;
}

po::options_description options_of(std::string_view run_type) {
  po::options_description options(fmt::format("Options of {}", run_type), kHelpWidth);
  const auto add = [&](const char* name, const po::value_semantic* value, const char* help) {
    options.add_options()(name, value, help);
  };
  if (run_type == "train") {
    add("with_eval", po::bool_switch(), "Score the validation set every eval.steps, and at the end");
  } else if (run_type == "autotune") {
    add("predict", po::bool_switch(), "Calculate an estimate instead of searching");
    add("memory", text("SIZE"), "The card to estimate for, such as 11GiB");
  } else if (run_type == "eval") {
    add("features_file", text("FILE"), "Source sentences (default: data.eval_features_file)");
    add("labels_file", text("FILE"), "Their references (default: data.eval_labels_file)");
  } else if (run_type == "infer") {
    add("features_file", text("FILE"), "Source sentences, one a line; - is standard input");
    add("predictions_file", text("FILE"), "Where the translations go (default: standard output)");
  } else if (run_type == "bleu") {
    add("predictions_file", text("FILE"), "Translations, one a line");
    add("labels_file", text("FILE"), "Their references");
    add("metric", text("NAME"), "bleu (the default), chrf or chrf++");
    add("tokenize", text("NAME"), "For BLEU: 13a (the default), intl, zh, char or none");
    add("lowercase", po::bool_switch(), "Ignore letter case");
  }
  return options;
}

Words run_type_names() {
  Words names;
  for (const RunType& type : kRunTypes) names.emplace_back(type.name);
  return names;
}

std::string help_for(std::string_view run_type) {
  std::ostringstream help;
  help << "Usage: nmt-train [options] RUN_TYPE [its options]\n\n";
  for (const RunType& type : kRunTypes) {
    if (run_type.empty()) help << fmt::format("  {:<10}{}\n", type.name, type.purpose);
    if (run_type == type.name)
      help << type.purpose << ":\n  nmt-train " << type.example << "\n\n" << options_of(run_type);
  }
  help << "\n" << global_options();
  return help.str();
}

// The first run type's name that isn't the one value of the option before it. It ends a --config or --set list.
Words::const_iterator find_run_type(const Words& arguments) {
  const po::options_description options = global_options();
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (std::ranges::count(kRunTypes, *word, &RunType::name) > 0) return word;
    if (std::ranges::count(kUnbuiltRunTypes, *word) > 0) {
      throw UserError("'{}' is not supported by this version of nmt-train. The run types are: {}.", *word,
                      fmt::join(run_type_names(), ", "));
    }
    const auto* option = word->starts_with("--") ? options.find_nothrow(word->substr(2), false) : nullptr;
    if (option != nullptr && option->semantic()->min_tokens() > 0 && word + 1 != arguments.end()) ++word;
  }
  return arguments.end();
}

void store(const Words& words, const po::options_description& options, po::variables_map& values) {
  constexpr int kStyle = po::command_line_style::default_style ^ po::command_line_style::allow_guessing;
  try {
    const po::parsed_options parsed = po::command_line_parser(words).options(options).style(kStyle).run();
    for (const std::string& stray : po::collect_unrecognized(parsed.options, po::include_positional)) {
      throw UserError("'{}' belongs to no option. Put quotes around a path with spaces; see nmt-train --help.", stray);
    }
    po::store(parsed, values);
  } catch (const po::unknown_option& error) {
    const std::string name = error.get_option_name().substr(0, error.get_option_name().find('='));
    if (std::ranges::count(kUnbuiltOptions, name) > 0)
      throw UserError("{} is not supported by this version of nmt-train. Remove it.", name);
    Words names;
    for (const auto& option : options.options()) names.push_back("--" + option->long_name());
    throw UserError("unknown option {}. Did you mean {}? See nmt-train --help.", name, nearest_name(name, names));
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

void read_global_options(const po::variables_map& values, CommandLine& command) {
  for (const std::string& file : given<Words>(values, "config").value_or(Words{}))
    command.sources.files.emplace_back(file);
  command.sources.assignments = given<Words>(values, "set").value_or(Words{});
  command.sources.model_type = given<std::string>(values, "model_type");
  command.sources.model_dir = given<std::string>(values, "model_dir");
  command.sources.auto_config = values["auto_config"].as<bool>();
  command.sources.mixed_precision = values["mixed_precision"].as<bool>();
  if (values["gpu_allow_growth"].as<bool>())
    log::info("Note: --gpu_allow_growth changes nothing, since memory always grows on demand.");
  command.run.checkpoint_path = given<std::string>(values, "checkpoint_path").value_or("");
  command.run.seed = given<int64_t>(values, "seed");
  command.run.device = given<std::string>(values, "device").value_or("auto");
  command.run.threads = given<int>(values, "intra_op_parallelism_threads").value_or(0);
  if (command.run.threads < 0 || command.run.threads > 1024)
    throw UserError("--intra_op_parallelism_threads must be from 1 to 1024, or 0 for all cores.");
}

void read_run_type_options(const po::variables_map& values, CommandLine& command) {
  command.with_eval = given<bool>(values, "with_eval").value_or(false);
  command.predict = given<bool>(values, "predict").value_or(false);
  command.features_file = given<std::string>(values, "features_file").value_or("");
  command.labels_file = given<std::string>(values, "labels_file").value_or("");
  command.predictions_file = given<std::string>(values, "predictions_file").value_or("");
  command.metric = kScorerNames[choose(values, "metric", kScorerNames)];
  command.scoring = {static_cast<BleuTokenizer>(choose(values, "tokenize", kBleuTokenizerNames)),
                     given<bool>(values, "lowercase").value_or(false)};
  if (const auto memory = given<std::string>(values, "memory")) {
    command.memory = parse_bytes(*memory);
    if (command.memory.value_or(0) < kMiB)
      throw UserError("--memory is '{}', but it must be a size with its unit, such as 11GiB.", *memory);
    if (!command.predict)
      throw UserError("--memory goes with --predict. To limit a real search, set train.memory_limit.");
  }
  const auto require = [&](const char* name) {
    if (values.count(name) == 0)
      throw UserError("{} needs --{}. See nmt-train {} --help.", command.run_type, name, command.run_type);
  };
  if (command.run_type == "infer") require("features_file");
  if (command.run_type == "bleu") {
    require("predictions_file");
    require("labels_file");
  }
  if (command.run_type == "eval" && command.features_file.empty() != command.labels_file.empty()) {
    throw UserError("eval needs both --features_file and --labels_file, or neither.");
  }
}

}  // namespace

CommandLine parse_command_line(const Words& arguments) {
  CommandLine command;
  const auto run_type = find_run_type(arguments);
  const bool has_run_type = run_type != arguments.end();
  if (has_run_type) command.run_type = *run_type;
  const bool asks_for_text = std::ranges::any_of(
      arguments, [](const std::string& word) { return word == "--help" || word == "-h" || word == "--version"; });
  if (!has_run_type && !asks_for_text) {
    const auto last_word = std::find_if(arguments.rbegin(), arguments.rend(),
                                        [](const std::string& word) { return !word.starts_with("-"); });
    const std::string word = last_word != arguments.rend() ? *last_word : "";
    const std::string nearest = nearest_name(word, run_type_names());
    throw UserError("no run type was given.{} The run types are: {}. See nmt-train --help.",
                    edit_distance(word, nearest) <= 2 ? fmt::format(" Did you mean '{}' for '{}'?", nearest, word) : "",
                    fmt::join(run_type_names(), ", "));
  }
  po::options_description options = global_options();
  options.add(options_of(command.run_type));
  po::variables_map values;
  store({arguments.begin(), run_type}, options, values);
  if (has_run_type) store({run_type + 1, arguments.end()}, options, values);
  if (asks_for_text) {
    command.text_to_print = values["version"].as<bool>() ? "nmt-train " NMT_VERSION "\n" : help_for(command.run_type);
    return command;
  }
  read_global_options(values, command);
  read_run_type_options(values, command);
  return command;
}

}  // namespace nmt
