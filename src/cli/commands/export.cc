#include "cli/commands/commands.h"
#include "convert/exports.h"
#include "run/configured_model.h"

namespace nmt {

Command export_command() {
  const auto prepare = [](Arguments& given) -> Action {
    const Path output =
        given.required_path(given.has("export_dir") && !given.has("output_dir") ? "export_dir" : "output_dir");
    std::optional<ExportFormat> format;
    for (const char* name : {"export_format", "format"}) {
      if (given.has(name)) format = static_cast<ExportFormat>(given.choice(name, kExportFormatNames));
    }
    return [=] {
      const Config config = load_config_of_model(given.sources, given.run);
      export_checkpoint(open_trained_model(config, given.run), format.value_or(config.eval.export_format), config.data,
                        config.translate, output, given.path("sentence_splitter"));
      return 0;
    };
  };
  return {"export",
          "Write a model to deploy",
          "--config my.yml export --output_dir en-de --format ctranslate2_int8",
          {option::text("output_dir", "FOLDER", "A new folder, or an earlier export"),
           option::text("format", "NAME",
                        "ctranslate2, ctranslate2_float16, ctranslate2_int8, ctranslate2_int8_float16, argos, "
                        "huggingface, peft or checkpoint "
                        "(default: eval.export_format)"),
           option::text("sentence_splitter", "PACKAGE",
                        "For argos: another Argos package, whose sentence splitter is to go into this one"),
           option::text("export_dir", "FOLDER", "The same as --output_dir"),
           option::text("export_format", "NAME", "The same as --format")},
          prepare};
}

}  // namespace nmt
