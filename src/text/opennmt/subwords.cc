#include "text/opennmt/subwords.h"

#include <sentencepiece_processor.h>

#include <charconv>
#include <sstream>

#include "base/error.h"

namespace nmt::opennmt {
namespace {

class SentencePieceSubwords final : public Subwords {
 public:
  SentencePieceSubwords(const std::string& model, const std::vector<std::string>& allowed, const Settings& settings,
                        const std::string& name) {
    if (!processor_.LoadFromSerializedProto(model).ok())
      throw UserError("in {}, sp_model_path is not a SentencePiece model. Name the .model file.", name);
    if (allowed.empty()) return;
    if (settings.joiner_annotate || settings.spacer_new ||
        !processor_.SetVocabulary({allowed.begin(), allowed.end()}).ok())
      throw UserError("in {}, vocabulary_path goes only with SentencePiece's own spacers, and a bpe or unigram model.",
                      name);
  }

  Tokens split(const Token& word, const Draws* draws) const override {
    Tokens pieces;
    bool follows_lone_spacer = false;
    for (const std::string& piece :
         draws != nullptr && draws->nbest_size != 0
             ? processor_.SampleEncodeAsPieces(word.text, static_cast<int>(draws->nbest_size),
                                               static_cast<float>(draws->alpha))
             : processor_.EncodeAsPieces(word.text)) {
      if (piece == kSpacerMark) {
        follows_lone_spacer = true;
      } else if (piece.starts_with(kSpacerMark)) {
        pieces.push_back({.text = piece.substr(kSpacerMark.size()), .has_spacer = true});
      } else if (std::exchange(follows_lone_spacer, false)) {
        pieces.push_back({.text = piece, .has_spacer = true, .is_preserved = true});
      } else {
        pieces.push_back({.text = piece, .joins_left = !pieces.empty()});
      }
    }
    if (pieces.empty()) return {word};
    give_joints_of(word, pieces);
    return pieces;
  }

 private:
  sentencepiece::SentencePieceProcessor processor_;
};

}  // namespace

std::vector<std::string> allowed_subwords(const Description& description, const Settings& settings,
                                          const std::string& name) {
  std::vector<std::string> allowed;
  if (!description.files.contains(kRestrictionFile)) return allowed;
  std::istringstream lines(description.files.at(kRestrictionFile));
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    const size_t gap = line.find(' ') != std::string::npos ? line.find(' ') : line.find('\t');
    int64_t count = 1;
    if (gap != std::string::npos && std::from_chars(&line[gap + 1], line.data() + line.size(), count).ec != std::errc())
      throw UserError("in {}, vocabulary_path has the line '{}'. Give a token, and perhaps its count.", name,
                      line.substr(0, 80));
    if (count >= settings.vocabulary_threshold) allowed.push_back(line.substr(0, gap));
  }
  return allowed;
}

std::unique_ptr<Subwords> make_sentencepiece(const std::string& model, const std::vector<std::string>& allowed,
                                             const Settings& settings, const std::string& name) {
  return std::make_unique<SentencePieceSubwords>(model, allowed, settings, name);
}

void give_joints_of(const Token& word, Tokens& pieces) {
  pieces.front().joins_left = word.joins_left;
  pieces.back().joins_right = word.joins_right;
  if (word.is_preserved && word.joins_left) pieces.front().is_preserved = true;
  if (word.is_preserved && word.joins_right) pieces.back().is_preserved = true;
}

}  // namespace nmt::opennmt
