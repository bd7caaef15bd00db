#include "init/init.h"

#include "base/error.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "decode/translator.h"
#include "inference/trained_model.h"

namespace nmt {

namespace {

Machine describe_machine(const DeviceRequest& request) {
  const Device device(request);
  return {device.name(), device.gpu().has_value(), device.memory().default_limit()};
}

// With the beam that init's recipes have.
std::vector<std::string> translate_with(RunOptions options, const Path& model, const Prefixes& prefixes,
                                        const std::vector<std::string>& lines) {
  log::info("Translating {} sentences with the model as it is", lines.size());
  const log::Silence silence;
  options.checkpoint_path = model;
  const Config config =
      load_config_of_model({.assignments = {"params={beam_width: 4, length_penalty: 1, maximum_decoding_length: 100}",
                                            "train.precision=auto"}},
                           options);
  const TrainedModel trained(config, options);
  Translator translator(trained.model, trained.description.codec, config.params.decoding, config.infer.batch, 1,
                        prefixes);
  std::vector<std::string> translations;
  for (const auto& best : translator.translate(lines, log_split)) translations.push_back(best.front().text);
  return translations;
}

}  // namespace

Command init_command() {
  const auto prepare = [](Arguments& given) -> Action {
    for (const char* name :
         {"config", "set", "model_type", "auto_config", "model_dir", "run_dir", "data_dir", "seed"}) {
      if (given.has(name))
        throw UserError("init writes a configuration, and reads none. Give --{} to train instead.", name);
    }
    return [given] {
      const Machine machine = describe_machine(given.run.device);
      const InitRequest request{given.paths("data"),
                                {given.path("source_language"), given.path("target_language")},
                                given.path("output_dir"),
                                given.run.checkpoint_path,
                                given.run.invocation.front(),
                                given.paths("general"),
                                std::bind_front(translate_with, given.run)};
      return print(init_project(request, machine));
    };
  };
  return {
      "init",
      "Divide a corpus, and write a configuration that suits it and this machine",
      "init corpus.en corpus.de",
      {option::text("output_dir", "FOLDER", "A new folder (default: named for the languages, as en-de)"),
       option::text("source_language", "CODE", "Such as en (default: from the file's name, or a TMX file's header)"),
       option::text("target_language", "CODE", "Such as de"),
       option::list("general", "FILE...",
                    "With --checkpoint_path: general text, on which to watch what the model forgets"),
       option::list("data", "FILE...",
                    "Source and target, or one .tmx or .tsv file; the option's name may be left out")},
      prepare};
}

}  // namespace nmt
