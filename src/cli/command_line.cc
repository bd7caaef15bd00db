#include "cli/command_line.h"

#include <boost/program_options.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/nearest_name.h"

namespace nmt {
namespace {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

const std::map<std::string, std::string> kHarmlessOptions = {
    {"gpu_allow_growth", "memory always grows on demand"},
    {"inter_op_parallelism_threads", "operations run one after another"},
    {"jit_compile", "the kernels are compiled already"},
    {"eager_execution", "there is no graph"},
};

constexpr unsigned kHelpWidth = 110;
constexpr const char* kForOpenNmt = "Accepted for OpenNMT-tf's sake, with no effect";

const std::vector<Option> kGlobalOptions = {
    option::list("config", "FILE...", "YAML files; later ones win"),
    option::list("set", "KEY=VALUE...", "Settings that win over the files, such as train.max_step=1000"),
    option::text(
        "model_type", "NAME",
        "Transformer (the default), TransformerTiny or TransformerBig, each also with SharedEmbeddings or Relative "
        "after its name"),
    option::text("model", "FILE", "In its place, an OpenNMT-tf model.py, which is read and never run"),
    option::flag("auto_config", "Start from OpenNMT-tf's recommended settings"),
    option::flag("mixed_precision", "Use 16 bits where they are faster, as train.precision: auto does"),
    option::text("model_dir", "FOLDER", "Replaces the configuration's model_dir"),
    option::text("run_dir", "FOLDER", "Goes before model_dir"),
    option::text("data_dir", "FOLDER", "Goes before each path of the data section that it has"),
    option::text("checkpoint_path", "FOLDER", "The checkpoint to use, or to train from (default: model_dir's best)"),
    option::flag("latest", "Take a model directory's latest checkpoint, even if an earlier one scored better"),
    option::number("seed", "Decides the first weights, the order of the pairs, dropout and sampling"),
    option::text("device", "NAME", "auto (the default), cpu, cuda or cuda:N"),
    option::number("intra_op_parallelism_threads", "CPU threads (default: one for each core)"),
    option::text("log_level", "LEVEL", "INFO (the default), WARNING or ERROR"),
    option::flag("gpu_allow_growth", kForOpenNmt),
    option::number("inter_op_parallelism_threads", kForOpenNmt),
    option::flag("jit_compile", kForOpenNmt),
    option::flag("eager_execution", kForOpenNmt),
    option::flag("version,v", "Print the version"),
    option::flag("help,h", "Print this help, or a run type's"),
};

const po::value_semantic* value_of(const Option& option) {
  if (option.takes == Option::Takes::kNothing) return po::bool_switch();
  if (option.takes == Option::Takes::kText) return po::value<std::string>()->value_name(option.placeholder);
  if (option.takes == Option::Takes::kNumber) return po::value<int64_t>()->value_name(option.placeholder);
  auto* words = po::value<std::vector<std::string>>()->multitoken()->composing()->value_name(option.placeholder);
  return option.takes == Option::Takes::kList ? words : words->zero_tokens();
}

po::options_description describe_options(const std::string& title, const std::vector<Option>& options) {
  po::options_description description(title, kHelpWidth);
  for (const Option& option : options) description.add_options()(option.name, value_of(option), option.help);
  return description;
}

po::options_description options_of(const Command& command) {
  return describe_options(fmt::format("Options of {}", command.name), command.options);
}

// Of one run type, or without one, of the program.
std::string help_for(const Command* command, std::span<const Command> commands) {
  std::ostringstream help;
  help << "Usage: nmt-train [options] RUN_TYPE [its options]\n\n";
  if (command != nullptr) {
    help << command->purpose << ":\n  nmt-train " << command->example << "\n\n" << options_of(*command);
  } else {
    for (const Command& each : commands) help << fmt::format("  {:<21}{}\n", each.name, each.purpose);
  }
  help << "\n" << describe_options("Options", kGlobalOptions);
  return help.str();
}

// The first run type's name that isn't the one value of the option before it. It ends a --config or --set list.
Words::const_iterator find_run_type(const Words& arguments, const Words& run_types) {
  const po::options_description options = describe_options("Options", kGlobalOptions);
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (std::ranges::count(run_types, *word) > 0) return word;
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
    bool follows_checkpoint = false;
    for (po::option& option : parsed.options) {
      if (!option.string_key.empty()) {
        follows_checkpoint = option.string_key == "checkpoint_path";
        continue;
      }
      if (follows_checkpoint && options.find_nothrow("ensemble", false) != nullptr) {
        option.string_key = "ensemble";
        continue;
      }
      if (options.find_nothrow("data", false) == nullptr) {
        throw UserError("'{}' belongs to no option. Put quotes around a path with spaces; see nmt-train --help.",
                        option.value.front());
      }
      option.string_key = "data";
    }
    po::store(parsed, values);
  } catch (const po::unknown_option& error) {
    const std::string name = error.get_option_name().substr(0, error.get_option_name().find('='));
    Words names;
    for (const auto& option : options.options()) names.push_back("--" + option->long_name());
    throw UserError("unknown option {}.{} See nmt-train --help.", name, did_you_mean(name, names));
  } catch (const po::error& error) {
    throw UserError("{}. See nmt-train --help.", error.what());
  }
}

std::map<std::string, Words> words_of(const po::variables_map& values) {
  std::map<std::string, Words> words;
  for (const auto& [name, value] : values) {
    if (value.defaulted()) continue;
    Words& own = words[name];
    if (const auto* text = boost::any_cast<std::string>(&value.value())) own = {*text};
    if (const auto* number = boost::any_cast<int64_t>(&value.value())) own = {std::to_string(*number)};
    if (const auto* list = boost::any_cast<Words>(&value.value())) own = *list;
  }
  return words;
}

void read_global_options(Arguments& given) {
  const size_t level = given.choice("log_level", {"INFO", "DEBUG", "NOTSET", "WARNING", "ERROR", "CRITICAL"});
  log::lowest_level = level < 3 ? log::Level::kInfo : level == 3 ? log::Level::kWarning : log::Level::kError;
  ConfigSources& sources = given.sources;
  sources.files = given.paths("config");
  if (given.has("set")) sources.assignments = given.words.at("set");
  sources.trains = given.run_type == "train" || given.run_type == "autotune";
  sources.model_type = given.text("model_type");
  sources.model_file = given.path("model");
  if (given.has("model") && given.has("model_type"))
    throw UserError("--model and --model_type both describe the model. Give only one.");
  sources.model_dir = given.text("model_dir");
  sources.run_dir = given.text("run_dir");
  sources.data_dir = given.text("data_dir");
  sources.auto_config = given.has("auto_config");
  sources.mixed_precision = given.has("mixed_precision");
  for (const auto& [name, reason] : kHarmlessOptions) {
    if (given.has(name)) given.notes.push_back(fmt::format("--{} has no effect: {}.", name, reason));
  }
  given.run.checkpoint_path = given.path("checkpoint_path");
  given.run.wants_latest = given.has("latest");
  given.run.ensemble = given.paths("ensemble");
  if (given.has("seed")) given.run.seed = sources.seed = given.count("seed", 0, INT64_MIN, INT64_MAX);
  given.run.device = {given.text("device").value_or("auto"),
                      static_cast<int>(given.count("intra_op_parallelism_threads", 0, 0, 1024))};
}

[[noreturn]] void refuse_missing_run_type(const Words& arguments, const Words& run_types) {
  if (std::ranges::count(arguments, "translate") > 0)
    throw UserError("the run type that translates is called infer. See nmt-train infer --help.");
  const auto last_word = std::find_if(arguments.rbegin(), arguments.rend(),
                                      [](const std::string& word) { return !word.starts_with("-"); });
  const std::string word = last_word != arguments.rend() ? *last_word : "";
  const std::string nearest = nearest_name(word, run_types);
  throw UserError("no run type was given.{} The run types are: {}. See nmt-train --help.",
                  !nearest.empty() ? fmt::format(" Did you mean '{}' for '{}'?", nearest, word) : "",
                  fmt::join(run_types, ", "));
}

}  // namespace

void Arguments::require(const std::string& name) const {
  if (!has(name)) throw UserError("{0} needs --{1}. See nmt-train {0} --help.", run_type, name);
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  return has(name) ? std::optional(words.at(name).front()) : std::nullopt;
}

Path Arguments::required_path(const std::string& name) const {
  if (path(name).empty()) throw UserError("{0} needs --{1}. See nmt-train {0} --help.", run_type, name);
  return path(name);
}

std::vector<Path> Arguments::paths(const std::string& name) const {
  return has(name) ? std::vector<Path>(words.at(name).begin(), words.at(name).end()) : std::vector<Path>();
}

int64_t Arguments::count(const std::string& name, int64_t fallback, int64_t lowest, int64_t highest) const {
  const int64_t value = has(name) ? std::stoll(words.at(name).front()) : fallback;
  if (value < lowest || value > highest)
    throw UserError("--{} is {}, but it must be from {} to {}.", name, value, lowest, highest);
  return value;
}

size_t Arguments::choice(const std::string& name, const Words& choices) const {
  const std::string value = text(name).value_or(choices.front());
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    throw UserError("--{} is '{}', but it must be one of: {}.", name, value, fmt::join(choices, ", "));
  return found - choices.begin();
}

CommandLine parse_command_line(const Words& words, std::span<const Command> commands) {
  const Words arguments(words.begin() + (words.empty() ? 0 : 1), words.end());
  Words run_types;
  for (const Command& command : commands) run_types.emplace_back(command.name);
  const auto run_type = find_run_type(arguments, run_types);
  const Command* command =
      run_type == arguments.end() ? nullptr : &*std::ranges::find(commands, *run_type, &Command::name);
  const bool asks_for_text = std::ranges::any_of(arguments, [](const std::string& word) {
    return word == "--help" || word == "-h" || word == "--version" || word == "-v";
  });
  if (command == nullptr && !asks_for_text) refuse_missing_run_type(arguments, run_types);

  po::options_description options = describe_options("Options", kGlobalOptions);
  if (command != nullptr) options.add(options_of(*command));
  po::variables_map values;
  store({arguments.begin(), run_type}, options, values);
  if (command != nullptr) store({run_type + 1, arguments.end()}, options, values);
  if (asks_for_text) return {.help = help_for(command, commands), .asks_for_version = values["version"].as<bool>()};

  CommandLine line{.arguments = {.run_type = *run_type, .words = words_of(values)}};
  read_global_options(line.arguments);
  line.arguments.run.invocation = words;
  line.action = command->prepare(line.arguments);
  return line;
}

}  // namespace nmt
