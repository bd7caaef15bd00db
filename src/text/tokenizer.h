#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "text/opennmt/opennmt_tokenizer.h"
#include "text/options.h"
#include "text/published_splitter.h"
#include "text/vocabulary.h"

namespace nmt {

constexpr std::string_view kSpacer = "▁";  // SentencePiece's, in place of a space.

// Turns one language's lines into token ids and back. Safe to share between threads.
class Tokenizer {
 public:
  // For text that is already split by spaces.
  explicit Tokenizer(Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {}

  // For raw text, from the bytes of a SentencePiece model. `origin` names it in errors.
  // Without a vocabulary, the tokens are the model's pieces.
  Tokenizer(std::string subword_model, const Path& origin, std::optional<Vocabulary> vocabulary = std::nullopt,
            std::optional<PublishedRules> rules = std::nullopt);

  // For raw text, as OpenNMT-tf splits it.
  Tokenizer(opennmt::Description description, const std::string& name, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        opennmt_(std::make_shared<opennmt::Tokenizer>(std::move(description), name)) {}

  // The same with another model and vocabulary. Added tokens that it lacks are dropped.
  Tokenizer with(std::string subword_model, Vocabulary vocabulary) const;

  // A line of nothing but white space gives no tokens.
  TokenIds encode(std::string_view line) const;

  std::vector<std::string> split(std::string_view line) const;
  // Drawn at random; see with_sampling_seed(). For the OpenNMT Tokenizer only.
  std::vector<std::string> split(std::string_view line, const SubwordSampling& sampling) const;
  // Another split of the same text, drawn at random; see with_sampling_seed(). For subwords only.
  TokenIds resample(std::span<const TokenId> ids, const SubwordSampling& sampling) const;

  // Always a single line.
  std::string decode(std::span<const TokenId> ids) const;
  std::string join(const std::vector<std::string>& tokens) const;

  // The line as SentencePiece sees it before it splits it. For subwords only.
  std::string normalize(std::string_view line) const;

  // Whether a word that is a tag can be one token. A model of checkpoint format 1 was trained to see its tags split
  // like any other word, with a space mark before them.
  bool has_whole(const std::string& word) const { return !spells_tags_out_ && vocabulary_.has(word); }
  bool spells_tags_out() const { return spells_tags_out_; }
  void spell_tags_out() { spells_tags_out_ = true; }

  bool has_piece(const std::string& token) const;  // In the SentencePiece model.
  bool spells_in_bytes() const { return has_piece("<0x80>") && vocabulary_.has("<0x80>"); }

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const std::string& subword_model() const { return subword_model_; }  // Empty without SentencePiece.
  const opennmt::Description* opennmt() const { return opennmt_ ? &opennmt_->description() : nullptr; }

  // Null unless it was imported from Hugging Face.
  const PublishedRules* rules() const { return splitter_ ? &splitter_->rules() : nullptr; }
  bool is_added_token(std::string_view word) const { return splitter_ && rules()->added_tokens.contains(word); }

  bool operator==(const Tokenizer& other) const {
    return vocabulary_ == other.vocabulary_ && subword_model_ == other.subword_model_ &&
           (splitter_ && other.splitter_ ? *rules() == *other.rules() : splitter_ == other.splitter_) &&
           (opennmt_ && other.opennmt_ ? *opennmt() == *other.opennmt() : opennmt_ == other.opennmt_);
  }

 private:
  Vocabulary vocabulary_;
  std::string subword_model_;
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
  std::shared_ptr<const PublishedSplitter> splitter_;
  std::shared_ptr<const opennmt::Tokenizer> opennmt_;
  TokenIds token_of_piece_;
  bool spells_tags_out_ = false;
};

// Runs `work` so that the splits which it draws depend on `seed` alone.
void with_sampling_seed(uint64_t seed, const std::function<void()>& work);

}  // namespace nmt
