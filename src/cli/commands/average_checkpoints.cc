#include "cli/commands/commands.h"
#include "run/averages.h"
#include "run/configured_model.h"

namespace nmt {

Command average_checkpoints_command() {
  const auto prepare = [](Arguments& given) -> Action {
    return [given, output = given.required_path("output_dir"), count = given.count("max_count", 8, 1)] {
      average_checkpoints(trained_model_path(load_config(given.sources), given.run), count, output);
      return 0;
    };
  };
  return {"average_checkpoints",
          "Average the latest checkpoints",
          "--config my.yml average_checkpoints --output_dir avg --max_count 5",
          {option::text("output_dir", "FOLDER", "Where the average goes"),
           option::number("max_count", "How many (default: 8)")},
          prepare};
}

}  // namespace nmt
