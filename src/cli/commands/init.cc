#include "init/init.h"

#include "base/error.h"
#include "cli/commands/commands.h"
#include "runtime/device.h"

namespace nmt {

Command init_command() {
  const auto prepare = [](Arguments& given) -> Action {
    for (const char* name :
         {"config", "set", "model_type", "auto_config", "model_dir", "run_dir", "data_dir", "seed"}) {
      if (given.has(name))
        throw UserError("init writes a configuration, and reads none. Give --{} to train instead.", name);
    }
    return [given] {
      const Device device(given.run.device);
      const InitRequest request{given.paths("data"),
                                {given.path("source_language"), given.path("target_language")},
                                given.path("output_dir"),
                                given.run.checkpoint_path,
                                given.run.invocation.front()};
      return print(init_project(request, {device.name(), device.gpu().has_value(), device.memory().default_limit()}));
    };
  };
  return {
      "init",
      "Divide a corpus, and write a configuration that suits it and this machine",
      "init corpus.en corpus.de",
      {option::text("output_dir", "FOLDER", "A new folder (default: named for the languages, as en-de)"),
       option::text("source_language", "CODE", "Such as en (default: from the file's name, or a TMX file's header)"),
       option::text("target_language", "CODE", "Such as de"),
       option::list("data", "FILE...",
                    "Source and target, or one .tmx or .tsv file; the option's name may be left out")},
      prepare};
}

}  // namespace nmt
