#pragma once

#include "base/json.h"
#include "checkpoint/model_usage.h"
#include "convert/imported_vocabulary.h"
#include "spec/model_spec.h"
#include "text/pipeline.h"

// The files of transformers' four tokenizers. Marian's and M2M100's are SentencePiece models with a vocab.json.
// NLLB's and T5's are in tokenizer.json, or else in a SentencePiece model whose ids are theirs.
namespace nmt::hf {

constexpr const char* kMarianTokenizer = "MarianTokenizer";
constexpr const char* kM2m100Tokenizer = "M2M100Tokenizer";
constexpr const char* kNllbTokenizer = "NllbTokenizer";
constexpr const char* kT5Tokenizer = "T5Tokenizer";
constexpr const char* kPlainTokenizer = "PreTrainedTokenizerFast";  // Only written: it does as tokenizer.json says.

// An empty object if the file is absent.
Json read_json_object(const Path& file);

// In the order of their ids, which follow those of vocab.json.
std::vector<std::string> m2m100_language_tokens(const std::string& language_codes = "m2m100");

struct ImportedTokenizer {
  std::string tokenizer_class;
  ImportedVocabulary source;
  ImportedVocabulary target;
  TextPipeline pipeline;
};

// `rows` are those of the model's tables. A row that no token has gets a name of its own.
ImportedTokenizer import_tokenizer(const Path& folder, const std::string& model_type, VocabularySizes rows);

// A pipeline as one of those tokenizers.
class ExportedTokenizer {
 public:
  // Refuses a pipeline that none of them can express. The decoder's start token is kept, even if the origin lacked it.
  ExportedTokenizer(const TextPipeline& pipeline, const ModelUsage& usage, const ModelSpec& model);

  const std::string& tokenizer_class() const { return class_; }
  bool adds_language() const { return class_ == kNllbTokenizer || class_ == kM2m100Tokenizer; }
  bool has_two_vocabularies() const { return has_two_vocabularies_; }

  // Whether the target's ids follow the source's, so that one table serves both. Only <pad>, <s> and </s> are common.
  bool stacks_vocabularies() const { return stacks_vocabularies_; }

  // Our id for each of theirs, or kNoToken for one of the source's among the target's.
  static constexpr TokenId kNoToken = -1;
  const TokenIds& order(Side side) const { return orders_.at(static_cast<size_t>(side)); }
  std::optional<int64_t> id_of(TokenId target_token) const;

  void write(const Path& folder) const;

 private:
  std::array<int64_t, 4> special_ids_for(const ModelSpec& model) const;
  int rank_of(Side side, TokenId id, const std::vector<std::string>& codes) const;
  void order_tokens(Side side, const ModelSpec& model);
  void stack_target_after_source();
  bool keeps_spaces() const;
  Json added_tokens() const;
  Json text_steps(const std::string& character_map) const;
  std::string name_of(Side side, TokenId id) const;
  Json vocabulary_of(Side side, size_t count) const;
  Json settings() const;
  Json post_processor() const;
  void write_library_files(const Path& folder) const;

  const TextPipeline& pipeline_;
  const ModelUsage& usage_;
  std::string class_;
  bool has_two_vocabularies_ = false;
  bool stacks_vocabularies_ = false;
  std::array<TokenIds, 2> orders_;
  size_t listed_ = 0;  // How many of the source's ids are in vocab.json or the SentencePiece model.
};

}  // namespace nmt::hf
