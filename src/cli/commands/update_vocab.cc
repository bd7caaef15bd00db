#include "base/log.h"
#include "checkpoint/other_trainers.h"
#include "cli/commands/commands.h"
#include "run/configured_model.h"
#include "run/opennmt_tf_model.h"
#include "run/vocabulary_update.h"

namespace nmt {

Command update_vocab_command() {
  const auto prepare = [](Arguments& given) -> Action {
    const VocabularyUpdate asked{
        given.path("src_vocab"),
        given.path("tgt_vocab"),
        given.required_path("output_dir"),
        given.has("add_language") ? given.words.at("add_language") : std::vector<std::string>(),
        given.has("add_characters"),
        given.has("add_subwords") ? given.count("add_subwords", 0, 1, kMaxVocabularySize) : 0,
        given.has("trim")};
    return [given, asked] {
      const Config config = load_config_with_description(given.sources, given.run);
      VocabularyUpdate update = asked;
      update.starts_from_counts = config.initialization == Initialization::kCounts;
      // A run's own model_dir is continued, and another checkpoint is where a new run starts.
      const RunOptions& run = given.run;
      const bool continues = run.checkpoint_path.empty() || run.continue_from_checkpoint || run.wants_latest;
      const Path& path = trained_model_path(config, run);
      const Path prefix = find_opennmt_tf_checkpoint(path);
      const Checkpoint checkpoint =
          prefix.empty() ? open_model(path, config, continues) : open_all_of_opennmt_tf(prefix, config);
      log::info("{}", update_vocabulary(checkpoint, update, config.data));
      return 0;
    };
  };
  return {"update_vocab",
          "Give a checkpoint the tags, characters, subwords or languages that a corpus needs",
          "--config my.yml --checkpoint_path general update_vocab --output_dir with-tags",
          {option::text("output_dir", "FOLDER", "A new folder"),
           option::text("src_vocab", "FILE", "The new source vocabulary (default: as it is)"),
           option::text("tgt_vocab", "FILE", "The new target vocabulary"),
           option::list("add_language", "CODE[=LIKE]...", "Add a language's token, which starts from a related one"),
           option::flag("add_characters", "Add the characters of the training text that the model lacks"),
           option::number("add_subwords", "Also learn this many subwords, for the side that takes more tokens"),
           option::flag("trim", "Drop the tokens that the training and validation text don't need")},
          prepare};
}

}  // namespace nmt
