#include "cli/commands/commands.h"
#include "run/model_dir.h"
#include "text/vocabulary_builder.h"

namespace nmt {
namespace {

VocabularyRequest read_vocabulary_request(const Arguments& given) {
  VocabularyRequest request{.files = given.paths("data"),
                            .from_vocab = given.path("from_vocab"),
                            .from_sentencepiece_format = given.choice("from_format", {"default", "sentencepiece"}) == 1,
                            .save_vocab = given.required_path("save_vocab"),
                            .min_frequency = given.count("min_frequency", 1, 0),
                            .size = given.count("size", 0, 0, kMaxVocabularySize),
                            .size_multiple = given.count("size_multiple", 1, 1, 65536),
                            .without_sequence_tokens = given.has("without_sequence_tokens")};
  if (!given.has("sentencepiece")) return request;
  SubwordOptions& options = request.sentencepiece.emplace();
  for (const std::string& word : given.words.at("sentencepiece")) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) request.files.emplace_back(word);
    if (equals != std::string::npos) options[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return request;
}

}  // namespace

Command build_vocab_command() {
  const auto prepare = [](Arguments& given) -> Action {
    return
        [request = read_vocabulary_request(given), tokenizer = given.text("tokenizer_config").value_or("")]() mutable {
          if (!tokenizer.empty()) request.tokenization = read_tokenizer_config(tokenizer);
          std::vector<Path> inputs = request.files;
          inputs.insert(inputs.end(), {request.from_vocab, request.tokenization.subwords.model, tokenizer});
          if (const auto& opennmt = request.tokenization.opennmt) {
            for (const auto& [option, file] : opennmt->files) inputs.push_back(file);
          }
          for (const Path& output : request.outputs()) refuse_overwriting("--save_vocab", output, inputs);
          build_vocabulary(request);
          return 0;
        };
  };
  return {"build_vocab",
          "Make an OpenNMT-tf vocabulary, from the files named after the options",
          "build_vocab --size 50000 --save_vocab vocab.txt train.txt",
          {option::text("save_vocab", "FILE", "Where it goes; with --sentencepiece, the name before .model and .vocab"),
           option::number("size", "The most tokens to keep (default: all)"),
           option::number("min_frequency", "Leave out rarer tokens"),
           option::number("size_multiple", "Add fillers until the size, with <unk>, is a multiple of this"),
           option::text("from_vocab", "FILE", "Start from this vocabulary"),
           option::text("from_format", "NAME", "Its format: default or sentencepiece"),
           option::flag("without_sequence_tokens", "Leave out <s> and </s>"),
           option::text("tokenizer_config", "FILE", "An OpenNMT-tf tokenizer's configuration, or the same as JSON"),
           {"sentencepiece", Option::Takes::kListOrNothing, "KEY=VALUE...",
            "Learn a SentencePiece model, with these options"},
           option::list("data", "FILE...", "The text; the option's name may be left out")},
          prepare};
}

}  // namespace nmt
