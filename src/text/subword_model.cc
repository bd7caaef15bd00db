#include "text/subword_model.h"

#include <algorithm>
#include <cstring>

#include "base/protobuf.h"

namespace nmt {
namespace {

// The numbers of the fields, from sentencepiece_model.proto.
constexpr unsigned kPieceField = 1, kTrainerField = 2, kNormalizerField = 3, kDenormalizerField = 5;
constexpr unsigned kTextField = 1, kScoreField = 2, kTypeField = 3;
constexpr unsigned kModelTypeField = 3, kByteFallbackField = 35;
constexpr unsigned kCharacterMapField = 2;
constexpr uint64_t kUnigramType = 1, kBpeType = 2;

// The last one counts.
protobuf::Field field_of(std::string_view message, unsigned number, protobuf::Field found = {}) {
  while (const auto field = protobuf::take_field(message)) {
    if (field->number == number) found = *field;
  }
  return found;
}

std::string number_field(unsigned number, uint64_t value) {
  return protobuf::field(number, protobuf::WireType::kVarint, protobuf::varint(value));
}

std::string bytes_field(unsigned number, std::string_view bytes) {
  return protobuf::field(number, protobuf::WireType::kBytes, bytes);
}

}  // namespace

SubwordModel SubwordModel::parse(std::string_view bytes) {
  SubwordModel model;
  while (const auto field = protobuf::take_field(bytes)) {
    if (field->number == kTrainerField) model.trainer_spec += field->bytes;
    if (field->number == kNormalizerField) model.normalizer_spec += field->bytes;
    if (field->number == kDenormalizerField) model.denormalizer_spec += field->bytes;
    if (field->number != kPieceField) continue;
    Piece& piece = model.pieces.emplace_back();
    piece.text = field_of(field->bytes, kTextField).bytes;
    piece.type = static_cast<PieceType>(field_of(field->bytes, kTypeField, {.value = 1}).value);
    if (const std::string_view score = field_of(field->bytes, kScoreField).bytes; score.size() == sizeof piece.score)
      std::memcpy(&piece.score, score.data(), score.size());
  }
  return model;
}

SubwordModel SubwordModel::create(bool is_bpe, bool has_byte_fallback, std::string_view character_map) {
  return {.trainer_spec = number_field(kModelTypeField, is_bpe ? kBpeType : kUnigramType) +
                          number_field(kByteFallbackField, has_byte_fallback ? 1 : 0),
          .normalizer_spec = bytes_field(kCharacterMapField, character_map)};
}

std::string SubwordModel::serialize() const {
  std::string bytes;
  for (const auto& [text, score, type] : pieces) {
    const std::string_view score_bytes(reinterpret_cast<const char*>(&score), sizeof score);
    bytes += bytes_field(kPieceField, bytes_field(kTextField, text) +
                                          protobuf::field(kScoreField, protobuf::WireType::kFixed32, score_bytes) +
                                          number_field(kTypeField, static_cast<uint64_t>(type)));
  }
  bytes += bytes_field(kTrainerField, trainer_spec) + bytes_field(kNormalizerField, normalizer_spec);
  return denormalizer_spec.empty() ? bytes : bytes + bytes_field(kDenormalizerField, denormalizer_spec);
}

bool SubwordModel::is_bpe() const { return field_of(trainer_spec, kModelTypeField).value == kBpeType; }

bool SubwordModel::is_unigram() const {
  return field_of(trainer_spec, kModelTypeField, {.value = kUnigramType}).value == kUnigramType;
}

bool SubwordModel::has_byte_fallback() const { return field_of(trainer_spec, kByteFallbackField).value != 0; }

std::string SubwordModel::character_map() const {
  return std::string(field_of(normalizer_spec, kCharacterMapField).bytes);
}

// The map is the size of a double-array trie in bytes, that trie, and the replacements. A unit of the trie has its
// byte in bits 0 to 7, whether a rule ends there in bit 8, and from bit 10 on what leads to its children.
void SubwordModel::stop_normalizing(std::string_view character) {
  constexpr uint32_t kLabel = (1U << 31U) | 0xFFU, kEndsRule = 1U << 8U, kHasLongOffset = 1U << 9U;
  const std::string_view map = field_of(normalizer_spec, kCharacterMapField).bytes;
  uint32_t trie_bytes = 0;
  if (map.size() < sizeof trie_bytes) return;
  std::memcpy(&trie_bytes, map.data(), sizeof trie_bytes);
  std::vector<uint32_t> units(std::min<size_t>(trie_bytes, map.size() - sizeof trie_bytes) / sizeof(uint32_t));
  if (units.empty()) return;
  char* trie = &normalizer_spec[map.data() - normalizer_spec.data() + sizeof trie_bytes];
  std::memcpy(units.data(), trie, units.size() * sizeof(uint32_t));
  size_t place = 0;
  for (const char byte : character) {
    const uint32_t parent = units[place];
    place ^= ((parent >> 10U) << ((parent & kHasLongOffset) != 0 ? 8U : 0U)) ^ static_cast<uint8_t>(byte);
    if (place >= units.size() || (units[place] & kLabel) != static_cast<uint8_t>(byte)) return;
  }
  units[place] &= ~kEndsRule;
  std::memcpy(trie + place * sizeof(uint32_t), &units[place], sizeof(uint32_t));
}

float SubwordModel::lowest_score() const {
  float lowest = 0;
  for (const Piece& piece : pieces) {
    if (piece.type == PieceType::kNormal) lowest = std::min(lowest, piece.score);
  }
  return lowest;
}

}  // namespace nmt
