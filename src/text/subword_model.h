#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nmt {

// The content of a SentencePiece model, which the library itself only reads.
struct SubwordModel {
  enum class PieceType : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

  struct Piece {
    std::string text;
    float score = 0;  // In a unigram model its log-probability; in BPE, the highest is merged first.
    PieceType type = PieceType::kNormal;
  };

  // `bytes` are those of a model that SentencePiece has loaded.
  static SubwordModel parse(std::string_view bytes);

  // With no pieces yet. `character_map` is a precompiled normalizer, or empty.
  static SubwordModel create(bool is_bpe, bool has_byte_fallback, std::string_view character_map);

  std::string serialize() const;

  bool is_bpe() const;
  bool is_unigram() const;
  bool has_byte_fallback() const;
  std::string character_map() const;
  float lowest_score() const;

  // Takes the rule for this one character out of the character map, so that every program that uses the model keeps it.
  void stop_normalizing(std::string_view character);

  std::vector<Piece> pieces;
  std::string trainer_spec;  // As they are serialized.
  std::string normalizer_spec;
  std::string denormalizer_spec;
};

}  // namespace nmt
