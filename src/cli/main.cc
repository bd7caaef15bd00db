#include <csignal>

#include "base/error.h"
#include "base/log.h"
#include "cli/bleu_command.h"
#include "cli/build_id.h"
#include "cli/command_line.h"
#include "cli/job_start.h"
#include "commands/commands.h"
#include "formats/exports.h"
#include "formats/model_dir.h"
#include "formats/saved_model.h"
#include "runtime/gpu_failure.h"
#include "train/inputs.h"
#include "workers/placement.h"

namespace nmt {
namespace {

void print(const std::string& text) { File("-", File::Mode::kWrite).write(text); }

void run_build_vocab(const CommandLine& command) {
  VocabularyRequest request = command.vocabulary;
  if (!command.tokenizer_config.empty())
    request.subword_model =
        subword_model_of(command.tokenizer_config, request.files.empty() ? "" : request.files.front());
  std::vector<Path> inputs = request.files;
  inputs.insert(inputs.end(), {request.from_vocab, request.subword_model, command.tokenizer_config});
  for (const Path& output : request.outputs()) refuse_overwriting("--save_vocab", output, inputs);
  build_vocabulary(request);
}

ValidationFiles set_given(const CommandLine& command, const Config& config) {
  ValidationFiles set =
      config.data.validation_files(command.features_file.filename(), command.features_file, command.labels_files);
  set.files.prefixes = config.infer.prefixes;
  set.is_configured = false;
  return set;
}

// The commands that use a trained model start from its own settings.
Config config_for(const CommandLine& command) {
  ConfigSources sources = command.sources;
  if (command.run_type == "infer" || command.run_type == "eval" || command.run_type == "score") {
    sources.defaults = [&](const Path& model_dir) {
      const Path& path = command.run.checkpoint_path.empty() ? model_dir : command.run.checkpoint_path;
      return path.empty() ? "" : defaults_of_model(path, !command.sources.files.empty());
    };
  }
  return load_config(sources);
}

int run_with_config(const CommandLine& command) {
  if (const auto status = command.run_type == "train" ? start_job(command) : std::nullopt) return *status;
  Config config = config_for(command);
  RunOptions options = command.run;
  options.seed = config.seed;
  const std::string& type = command.run_type;
  const Path predictions_file = command.predictions_files.empty() ? "-" : command.predictions_files.front();
  if (type == "train") return run_train(config, options, command.with_eval);
  if (type == "autotune") {
    print((command.predict ? run_autotune_prediction(config, options, command.memory) : run_autotune(config, options)) +
          "\n");
  } else if (type == "eval") {
    if (!command.features_file.empty()) config.data.eval_sets = {set_given(command, config)};
    print((command.all_checkpoints ? run_eval_of_all(config, options) : run_eval(config, options)) + "\n");
  } else if (type == "infer") {
    run_infer(config, options, command.features_file, predictions_file, command.log_prediction_time);
  } else if (type == "score") {
    run_score(config, options, config.data.validation_files("", command.features_file, {predictions_file}).files,
              command.output.empty() ? "-" : command.output);
  } else if (type == "export") {
    export_checkpoint(open_checkpoint(trained_model_path(config, options)),
                      command.format.value_or(config.eval.export_format), config, command.output,
                      command.sentence_splitter);
  } else if (type == "update_vocab") {
    update_vocabulary(open_checkpoint(trained_model_path(config, options)), command.vocabulary_update, config.data);
  } else {
    average_checkpoints(trained_model_path(config, options), command.max_count, command.output);
  }
  return 0;
}

int run(const CommandLine& command) {
  if (command.asks_for_version) {
    print(fmt::format("nmt-train {} ({})\n{}\n", NMT_VERSION, build_id(), describe_libraries()));
  } else if (!command.help.empty()) {
    print(command.help);
  } else if (command.run_type == "init") {
    InitRequest request = command.init;
    request.program = command.run.invocation.front();
    print(init_project(request, describe_machine(command.run)));
  } else if (command.run_type == "bleu") {
    print(run_bleu(command));
  } else if (command.run_type == "build_vocab") {
    run_build_vocab(command);
  } else if (command.run_type == "import") {
    import_model(command.import);
  } else if (command.run_type == "doctor") {
    const Diagnosis diagnosis = run_doctor(command.run);
    print(diagnosis.text);
    return diagnosis.healthy ? 0 : 1;
  } else {
    return run_with_config(command);
  }
  return 0;
}

}  // namespace
}  // namespace nmt

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit then fails the write, with a message, instead of killing.
  try {
    const auto worker = nmt::placement_as_worker(nmt::current_environment());
    if (worker) nmt::log::become_worker(worker->rank);
    nmt::CommandLine command = nmt::parse_command_line({argv + 1, argv + argc});
    command.run.invocation = {argv, argv + argc};
    if (worker) command.notes.clear();  // Its launcher has given them.
    for (const std::string& note : command.notes) nmt::log::info("Note: {}", note);
    return nmt::gpu_failure::explain_errors_of([&] { return nmt::run(command); });
  } catch (const std::exception& error) {
    const nmt::Ending ending = nmt::ending_of(error);
    nmt::log::write("error: ", ending.message);
    return ending.status;
  }
}
