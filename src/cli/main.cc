#include <csignal>
#include <new>

#include "base/error.h"
#include "base/line_reader.h"
#include "base/log.h"
#include "cli/command_line.h"
#include "formats/metrics_log.h"
#include "text/metrics.h"
#include "text/pair_reader.h"
#include "train/commands.h"

namespace nmt {
namespace {

void print(const std::string& text) { File("-", File::Mode::kWrite).write(text); }

std::string run_bleu(const CommandLine& command) {
  auto predictions = read_text_lines(command.predictions_file);
  auto references = read_text_lines(command.labels_file);
  make_parallel(command.predictions_file, predictions, command.labels_file, references);
  if (command.metric != "bleu" && command.scoring.tokenize != BleuTokenizer::k13a)
    log::info("Note: --tokenize has no effect on chrF.");
  const auto [score, signature] = score_corpus(command.metric, predictions, references, command.scoring);
  return Event{"score", {{"metric", command.metric}, {"score", score}, {"signature", signature}}}.to_json();
}

int run(const CommandLine& command) {
  if (!command.text_to_print.empty()) {
    print(command.text_to_print);
    return 0;
  }
  if (command.run_type == "bleu") {
    print(run_bleu(command) + "\n");
    return 0;
  }
  if (command.run_type == "doctor") {
    const Diagnosis diagnosis = run_doctor(command.run);
    print(diagnosis.text);
    return diagnosis.healthy ? 0 : 1;
  }
  Config config = load_config(command.sources);
  if (command.run_type == "train") return run_train(config, command.run, command.with_eval);
  if (command.run_type == "autotune") {
    print((command.predict ? run_autotune_prediction(config, command.run, command.memory)
                           : run_autotune(config, command.run)) +
          "\n");
  } else if (command.run_type == "infer") {
    run_infer(config, command.run, command.features_file,
              command.predictions_file.empty() ? "-" : command.predictions_file);
  } else {
    if (!command.features_file.empty()) config.data.eval_files = pair_files(command.features_file, command.labels_file);
    print(run_eval(config, command.run) + "\n");
  }
  return 0;
}

}  // namespace
}  // namespace nmt

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit then fails the write, with a message, instead of killing.
  try {
    return nmt::run(nmt::parse_command_line({argv + 1, argv + argc}));
  } catch (const nmt::UserError& error) {
    nmt::log::write("error: ", error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    nmt::log::write("error: ", "the system is out of memory. Close other programs, or lower train.memory_limit.");
  } catch (const std::exception& error) {
    nmt::log::write("error: ", error.what());
  }
  return 1;
}
