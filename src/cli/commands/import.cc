#include "convert/import.h"

#include "base/error.h"
#include "checkpoint/other_trainers.h"
#include "cli/commands/commands.h"
#include "run/opennmt_tf_model.h"

namespace nmt {

Command import_command() {
  const auto prepare = [](Arguments& given) -> Action {
    if (given.has("hub") && given.has("input_dir"))
      throw UserError("--hub and --input_dir both name a model. Give only one.");
    if (given.has("revision") && !given.has("hub"))
      throw UserError("--revision chooses a version of the model that --hub names. Give both, or neither.");
    const ImportRequest request{given.has("hub") ? Path() : given.required_path("input_dir"),
                                given.required_path("output_dir"),
                                given.path("source_tokenizer"),
                                given.path("target_tokenizer"),
                                given.has("hub") ? given.required_path("hub").string() : "",
                                given.path("adapter"),
                                given.has("revision") ? given.required_path("revision").string() : ""};
    return [request, given] {
      if (const Path prefix = find_opennmt_tf_checkpoint(request.input); !prefix.empty()) {
        if (given.has("source_tokenizer") || given.has("target_tokenizer") || given.has("adapter"))
          throw UserError(
              "an OpenNMT-tf model takes its tokenizers from --config, and has no adapter. Leave out those options.");
        import_opennmt_tf(prefix, load_config_with_description(given.sources, {.checkpoint_path = prefix}),
                          request.output_dir);
      } else {
        import_model(request);
      }
      return 0;
    };
  };
  return {"import",
          "Turn a Hugging Face, CTranslate2 or OpenNMT-tf model, or an Argos package, into a model_dir",
          "import --input_dir translate-en_de.argosmodel --output_dir general",
          {option::text("input_dir", "PATH", "The model's folder, or the package"),
           option::text("hub", "NAME", "A model on Hugging Face, such as facebook/nllb-200-distilled-600M"),
           option::text("revision", "NAME", "A branch, tag or commit of it, such as refs/pr/4 (default: main)"),
           option::text("adapter", "FOLDER", "A LoRA adapter of PEFT's for that model"),
           option::text("output_dir", "FOLDER", "A new folder"),
           option::text("source_tokenizer", "FILE", "Its SentencePiece model, if that isn't in the folder"),
           option::text("target_tokenizer", "FILE", "The target's, if it has its own")},
          prepare};
}

}  // namespace nmt
