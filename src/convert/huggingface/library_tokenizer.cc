#include "convert/huggingface/library_tokenizer.h"

#include <algorithm>
#include <unordered_map>

#include "base/digest.h"
#include "text/subword_model.h"
#include "text/vocabulary.h"

namespace nmt::hf {
namespace {

// The first step of this type in a part of the file, which is one step or a sequence. Null if there is none.
const Json* find_step(const Json& file, const char* part, std::string_view type) {
  const auto step = file.find(part);
  if (step == file.end() || !step->is_object()) return nullptr;
  if (step->value("type", "") == type) return &*step;
  for (const char* list : {"normalizers", "pretokenizers", "processors"}) {
    if (!step->contains(list)) continue;
    for (const Json& each : step->at(list)) {
      if (each.value("type", "") == type) return &each;
    }
  }
  return nullptr;
}

std::string character_map_in(const Json& file) {
  const Json* step = find_step(file, "normalizer", "Precompiled");
  const Json map = step != nullptr ? step->value("precompiled_charsmap", Json()) : Json();
  return map.is_string() ? from_base64(map.get<std::string>()) : "";
}

// SentencePiece merges by the result's score, so a piece takes the rank of its first merge. One that no merge makes is
// left out.
std::vector<SubwordModel::Piece> pieces_of_bpe(const Json& model) {
  std::unordered_map<std::string, float> scores;
  float score = 0;
  for (const Json& merge : model.at("merges")) {
    std::string piece =
        merge.is_string() ? merge.get<std::string>() : merge.at(0).get<std::string>() + merge.at(1).get<std::string>();
    if (merge.is_string()) std::erase(piece, ' ');
    if (scores.emplace(piece, score).second) --score;
  }
  std::vector<SubwordModel::Piece> pieces;
  for (const auto& [text, id] : model.at("vocab").items()) {
    const auto found = scores.find(text);
    const auto starts_character = [](char byte) { return (static_cast<uint8_t>(byte) & 0xc0U) != 0x80; };
    if (found != scores.end() || std::ranges::count_if(text, starts_character) == 1 || text.starts_with("<0x"))
      pieces.push_back({text, found != scores.end() ? found->second : score});
  }
  return pieces;
}

// Unless the text is split at spaces first, those next to an added token count.
void read_spacing(const Json& file, PublishedRules& rules) {
  const Json* marker = find_step(file, "pre_tokenizer", "Metaspace");
  if (marker == nullptr || find_step(file, "pre_tokenizer", "WhitespaceSplit") != nullptr ||
      find_step(file, "pre_tokenizer", "Split") != nullptr)
    return;
  rules.joins_after_tokens = marker->value("prepend_scheme", "always") == "first";
  const Json* strip = find_step(file, "normalizer", "Strip");
  const bool strips_end = strip != nullptr && strip->value("strip_right", false);
  for (const Json& token : file.value("added_tokens", Json::array())) {
    // One that isn't normalized is cut out first, so the text before it is normalized alone.
    const bool loses_space = token.value("lstrip", false) || (strips_end && !token.value("normalized", false));
    if (!loses_space) rules.spaced_tokens.insert(token.at("content").get<std::string>());
  }
}

SequenceControls controls_in(const Json& file) {
  SequenceControls controls;
  const Json* processor = find_step(file, "post_processor", "TemplateProcessing");
  if (processor == nullptr) return controls;
  for (const Json& item : processor->at("single")) {
    const std::string token = item.contains("SpecialToken") ? item["SpecialToken"].value("id", "") : "";
    controls.start = controls.start || token == kSpecialTokens[kBosId];
    controls.end = controls.end || token == kSpecialTokens[kEosId];
  }
  return controls;
}

// SentencePiece wants its own unknown piece, and the special tokens are not text.
void keep_text_pieces(SubwordModel& subwords, const PublishedRules& rules) {
  std::erase_if(subwords.pieces, [&](const SubwordModel::Piece& piece) {
    return piece.text.empty() || is_special_token(piece.text) || piece.text == "<pad>" ||
           rules.added_tokens.contains(piece.text);
  });
  const bool has_bytes = subwords.has_byte_fallback();
  for (SubwordModel::Piece& piece : subwords.pieces) {
    if (has_bytes && piece.text.size() == 6 && piece.text.starts_with("<0x"))
      piece.type = SubwordModel::PieceType::kByte;
  }
  subwords.pieces.insert(subwords.pieces.begin(), {std::string(kUnknownToken), 0, SubwordModel::PieceType::kUnknown});
}

}  // namespace

LibraryTokenizer::LibraryTokenizer(const Json& file) : rules{.uses_tokenizers = true}, controls(controls_in(file)) {
  const Json& model = file.at("model");
  const bool is_bpe = model.contains("merges");
  SubwordModel subwords = SubwordModel::create(is_bpe, model.value("byte_fallback", false), character_map_in(file));
  if (is_bpe) {
    for (const auto& [token, id] : model.at("vocab").items()) listed_ids.emplace_back(token, id.get<int64_t>());
    subwords.pieces = pieces_of_bpe(model);
  } else {
    for (const Json& entry : model.at("vocab")) {
      listed_ids.emplace_back(entry.at(0).get<std::string>(), std::ssize(listed_ids));
      subwords.pieces.push_back({entry[0], static_cast<float>(std::clamp(entry.at(1).get<double>(), -1e30, 1e30))});
    }
    read_spacing(file, rules);
  }
  for (const Json& token : file.value("added_tokens", Json::array())) {
    added_ids.emplace_back(token.at("content").get<std::string>(), token.at("id").get<int64_t>());
    rules.added_tokens.insert(added_ids.back().first);
  }
  keep_text_pieces(subwords, rules);
  subword_model = subwords.serialize();
}

}  // namespace nmt::hf
