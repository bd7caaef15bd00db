#pragma once

#include <memory>

#include "base/random.h"
#include "text/opennmt/settings.h"
#include "text/opennmt/token.h"

namespace nmt::opennmt {

// For a split that is drawn, as in training. SentencePiece has its own generator; see with_sampling_seed().
struct Draws {
  RandomStream* random;
  double bpe_dropout = 0;
  int64_t nbest_size = 0;
  double alpha = 0;
};

// Splits words by BPE or by SentencePiece. Safe to share between threads.
class Subwords {
 public:
  virtual ~Subwords() = default;

  // At least one piece, with their joints. `draws` is optional.
  virtual Tokens split(const Token& word, const Draws* draws) const = 0;
};

// The tokens that are frequent enough in the description's restricted vocabulary. Empty without one.
std::vector<std::string> allowed_subwords(const Description& description, const Settings& settings,
                                          const std::string& name);

// `name` is the tokenizer's, for errors.
std::unique_ptr<Subwords> make_bpe(std::string codes, const std::vector<std::string>& allowed, const Settings& settings,
                                   const std::string& name);
std::unique_ptr<Subwords> make_sentencepiece(const std::string& model, const std::vector<std::string>& allowed,
                                             const Settings& settings, const std::string& name);

// The outer pieces take the word's own joints.
void give_joints_of(const Token& word, Tokens& pieces);

}  // namespace nmt::opennmt
