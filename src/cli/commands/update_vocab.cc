#include "checkpoint/vocabulary_update.h"
#include "cli/commands/commands.h"
#include "inference/model_description.h"

namespace nmt {

Command update_vocab_command() {
  const auto prepare = [](Arguments& given) -> Action {
    const VocabularyUpdate update{given.path("src_vocab"), given.path("tgt_vocab"), given.required_path("output_dir")};
    return [given, update] {
      const Config config = load_config(given.sources);
      update_vocabulary(open_checkpoint(trained_model_path(config, given.run)), update, config.data);
      return 0;
    };
  };
  return {"update_vocab",
          "Give a checkpoint other vocabularies, and the corpus's protected tokens",
          "--config my.yml --checkpoint_path general update_vocab --output_dir with-tags",
          {option::text("output_dir", "FOLDER", "A new folder"),
           option::text("src_vocab", "FILE", "The new source vocabulary (default: as it is)"),
           option::text("tgt_vocab", "FILE", "The new target vocabulary")},
          prepare};
}

}  // namespace nmt
