#pragma once

#include <map>

#include "io/pair_reader.h"
#include "text/new_characters.h"
#include "text/pipeline.h"

// Changes to a trained model's subwords and vocabularies that follow from a corpus.
namespace nmt {

// Calls its argument for each pair of the corpus.
using PairVisitor = std::function<void(const TextPair&)>;
using PairSource = std::function<void(const PairVisitor&)>;

PairSource pairs_of(std::vector<ParallelFiles> corpora);

// How well a tokenizer suits one side of a corpus.
struct TokenizerFit {
  int64_t tokens = 0;
  int64_t unknown = 0;  // Tokens.
  int64_t words = 0;
  int64_t characters = 0;
  int64_t missing_characters = 0;  // Those that are unknown, or spelt in bytes.
};

TokenizerFit measure_fit(const Tokenizer& tokenizer, const PairSource& corpus, std::string TextPair::* side);

// Of the sources and of the targets.
std::array<CharacterCounts, 2> count_characters(const PairSource& corpus);

// Whether add_characters() would keep any text of the corpus from being lost.
bool lacks_characters(const TextPipeline& pipeline, const PairSource& corpus);

using TokenStarts = std::map<std::string, TokenStart>;

// Edits a pipeline that has subwords. Two sides that had one model or one vocabulary still have one afterwards.
class VocabularyEditor {
 public:
  explicit VocabularyEditor(TextPipeline& pipeline);

  // A tag, which is one token with nothing before it.
  void add_tag(const std::string& token, std::vector<std::string> parts);

  // Every character of the corpus becomes a token, and none of the targets' is normalized away any more. Other text is
  // split as before.
  void add_characters(const PairSource& corpus);

  // Learns up to `count` pieces for the `wanted` side, or else the one that takes more tokens. If it has scripts that
  // the other side lacks, each new piece has a letter of those, so text in other scripts is split as before.
  void add_subwords(const PairSource& corpus, int64_t count, std::optional<Side> wanted);

  // Drops what the corpus doesn't need, without changing how it is split. Tags, bytes and the single characters of
  // its scripts stay.
  void trim(const PairSource& corpus, const std::set<std::string>& kept_tags);

  const TokenStarts& starts() const { return starts_; }

 private:
  struct SideEdit;
  void keep_characters_of_targets(const std::array<CharacterCounts, 2>& counts);
  void apply(std::array<SideEdit, 2> edits);

  TextPipeline& pipeline_;
  TokenStarts starts_;
};

}  // namespace nmt
