#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/digest.h"
#include "base/error.h"
#include "base/utf8.h"
#include "convert/huggingface/tokenizer_files.h"
#include "text/protected_tokens.h"
#include "text/source_marks.h"
#include "text/subword_model.h"

namespace nmt::hf {
namespace {

constexpr std::array<const char*, 4> kTheirSpecialTokens = {"<pad>", "<s>", "</s>", "<unk>"};

bool is_added_in(const TextPipeline& pipeline, const Tokenizer& side, const std::string& token) {
  return side.is_added_token(token) || (side.rules() == nullptr && pipeline.is_tag(side, token) &&
                                        (pipeline.prefix_tokens.contains(token) || is_language_tag(token)));
}

// No other program writes the marks of hints and matches.
bool has_tokens_to_keep_whole(const TextPipeline& pipeline) {
  return !std::ranges::all_of(pipeline.protected_tokens, is_source_mark);
}

// Only SentencePiece itself keeps a protected token whole without a space after it.
std::string class_to_export(const TextPipeline& pipeline, const Origin& origin) {
  if (pipeline.source_controls != SequenceControls{.end = true}) return kPlainTokenizer;
  const bool uses_tokenizers = origin.tokenizer_class == kNllbTokenizer || origin.tokenizer_class == kT5Tokenizer;
  return origin.tokenizer_class.empty() || (uses_tokenizers && has_tokens_to_keep_whole(pipeline))
             ? kMarianTokenizer
             : origin.tokenizer_class;
}

Json added_token(const std::string& text, bool is_special) {
  return {{"content", text}, {"special", is_special}, {"single_word", false},
          {"lstrip", false}, {"rstrip", false},       {"normalized", false}};
}

// Each way to make a piece of two others, in SentencePiece's order.
Json merges_of(std::vector<SubwordModel::Piece> pieces, const Tokenizer& tokenizer) {
  std::ranges::stable_sort(pieces, std::greater<>(), &SubwordModel::Piece::score);
  Json merges = Json::array();
  for (const auto& [text, score, type] : pieces) {
    size_t cut = 0;
    for (utf8::next(text, cut); cut < text.size() && type == SubwordModel::PieceType::kNormal; utf8::next(text, cut)) {
      const std::array parts = {text.substr(0, cut), text.substr(cut)};
      if (tokenizer.has_piece(parts[0]) && tokenizer.has_piece(parts[1])) merges.push_back(parts[0] + " " + parts[1]);
    }
  }
  return merges;
}

void require_expressible(const TextPipeline& pipeline, const std::string& tokenizer_class) {
  if (!pipeline.has_subwords()) {
    throw UserError(
        "a Hugging Face model needs a SentencePiece model, and this one has none. Export as "
        "ctranslate2, or train a new model with data.subwords.");
  }
  if (tokenizer_class == kPlainTokenizer &&
      (pipeline.source != pipeline.target || has_tokens_to_keep_whole(pipeline))) {
    throw UserError(
        "with protected tokens or separate subwords, transformers puts EOS after each source and no BOS before it, "
        "unlike this model. Export as ctranslate2, or train a new model with data.source_sequence_controls: {{end: "
        "true}}.");
  }
}

// Version 4's M2M100 has one table for both inputs, whatever is stored. Two can be stacked into one only if the
// target has no prefix, and starts from a token that both share.
bool needs_one_table(const ModelSpec& model, const ModelUsage& usage) {
  const bool has_target_prefix =
      !usage.options.prefixes.target.empty() || !std::ranges::all_of(usage.target_prefixes, &std::string::empty);
  return model.decoder.pre_norm && !model.shares_input_embeddings() && model.decoder_start_token == StartToken::kBos &&
         !has_target_prefix;
}

}  // namespace

ExportedTokenizer::ExportedTokenizer(const TextPipeline& pipeline, const ModelUsage& usage, const ModelSpec& model)
    : pipeline_(pipeline), usage_(usage), class_(class_to_export(pipeline, usage.origin)) {
  require_expressible(pipeline, class_);
  stacks_vocabularies_ = class_ == kMarianTokenizer && needs_one_table(model, usage);
  has_two_vocabularies_ = stacks_vocabularies_ || pipeline.source.vocabulary() != pipeline.target.vocabulary();
  for (const Side side : kSides) order_tokens(side, model);
  if (stacks_vocabularies_) stack_target_after_source();
  const auto is_known = [&](const std::string& code) { return pipeline.source.vocabulary().has(code); };
  if (class_ == kM2m100Tokenizer && !std::ranges::all_of(m2m100_language_tokens(), is_known)) {
    class_ = kMarianTokenizer;
    listed_ = order(Side::kSource).size();
  }
}

std::array<int64_t, 4> ExportedTokenizer::special_ids_for(const ModelSpec& model) const {
  std::array<int64_t, 4> ids = usage_.origin.special_ids;
  if (usage_.origin.tokenizer_class.empty() && model.decoder.position_table > 0) {
    // M2M100 counts its positions from <pad>'s id, and CTranslate2's converter takes Marian's last row for <pad>'s.
    ids =
        model.decoder.pre_norm ? std::array<int64_t, 4>{1, 0, 2, 3} : std::array<int64_t, 4>{Origin::kLastId, 2, 0, 1};
  }
  if (has_two_vocabularies_ && ids[kPadId] == Origin::kLastId) ids = {2, 3, 0, 1};  // One id must serve both sides.
  if (usage_.origin.special_ids[kBosId] < 0 && model.decoder_start_token != StartToken::kBos) ids[kBosId] = -1;
  return ids;
}

// What vocab.json or the SentencePiece model lists comes first, then the added tokens, and then the spare rows.
int ExportedTokenizer::rank_of(Side side, TokenId id, const std::vector<std::string>& codes) const {
  const Tokenizer& tokenizer = pipeline_.tokenizer(side);
  const std::string& token = tokenizer.vocabulary().tokens()[id];
  if (class_ == kMarianTokenizer)
    return has_two_vocabularies_ && is_added_in(pipeline_, tokenizer, token) && !token.starts_with(">>") ? -1 : 0;
  if (token.starts_with("<unused_")) return 2;
  if (class_ == kM2m100Tokenizer) return token.starts_with("__") && std::ranges::count(codes, token) > 0 ? 1 : 0;
  return tokenizer.is_added_token(token) ? 1 : 0;
}

void ExportedTokenizer::order_tokens(Side side, const ModelSpec& model) {
  const Vocabulary& vocabulary = pipeline_.tokenizer(side).vocabulary();
  const std::vector<std::string> codes = m2m100_language_tokens();
  const auto rank = [&](TokenId id) { return rank_of(side, id, codes); };
  TokenIds& order = orders_.at(static_cast<size_t>(side));
  order.resize(vocabulary.size() - kSpecialTokens.size());
  std::iota(order.begin(), order.end(), kEosId + 1);
  std::ranges::stable_sort(order, {}, rank);
  const int64_t unlisted = std::ranges::count_if(order, [&](TokenId id) { return rank(id) > 0; });
  const std::array<int64_t, 4> special_ids = special_ids_for(model);
  std::multimap<int64_t, TokenId> specials;
  for (const TokenId id : {kPadId, kBosId, kEosId, vocabulary.unknown_id()}) {
    const int64_t theirs = special_ids.at(std::min(id, kEosId + 1));
    if (theirs >= 0 || id != kBosId || model.decoder_start_token == StartToken::kBos)
      specials.emplace(theirs >= 0 ? theirs : Origin::kLastId, id);
  }
  for (const auto& [theirs, ours] : specials)
    order.insert(order.begin() + std::min(theirs, std::ssize(order) - unlisted), ours);
  if (side == Side::kSource) listed_ = order.size() - unlisted;
}

void ExportedTokenizer::stack_target_after_source() {
  const auto is_own = [](TokenId id) { return id > kEosId; };
  TokenIds stacked = order(Side::kSource);
  std::ranges::replace_if(stacked, is_own, kNoToken);
  std::ranges::copy_if(order(Side::kTarget), std::back_inserter(stacked), is_own);
  orders_.at(static_cast<size_t>(Side::kTarget)) = std::move(stacked);
}

bool ExportedTokenizer::keeps_spaces() const {
  const PublishedRules* rules = pipeline_.source.rules();
  return rules != nullptr && (!rules->spaced_tokens.empty() || rules->joins_after_tokens);
}

std::optional<int64_t> ExportedTokenizer::id_of(TokenId target_token) const {
  const TokenIds& ids = order(Side::kTarget);
  const auto found = std::ranges::find(ids, target_token);
  return found == ids.end() ? std::nullopt : std::optional(found - ids.begin());
}

std::string ExportedTokenizer::name_of(Side side, TokenId id) const {
  const Vocabulary& vocabulary = pipeline_.tokenizer(side).vocabulary();
  return id <= kEosId || id == vocabulary.unknown_id() ? kTheirSpecialTokens.at(std::min(id, kEosId + 1))
                                                       : vocabulary.tokens()[id];
}

Json ExportedTokenizer::vocabulary_of(Side side, size_t count) const {
  Json ids = Json::object();
  for (size_t id = 0; id < count; ++id) {
    if (order(side)[id] != kNoToken) ids[name_of(side, order(side)[id])] = id;
  }
  return ids;
}

// The keys of tokenizer_config.json that name them.
Json ExportedTokenizer::added_tokens() const {
  Json settings = {{"pad_token", "<pad>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}};
  if (id_of(kBosId)) settings["bos_token"] = "<s>";
  Json special = Json::array();
  int64_t sentinels = 0;
  for (size_t id = 0; id < order(Side::kSource).size(); ++id) {
    const TokenId ours = order(Side::kSource)[id];
    const std::string token = name_of(Side::kSource, ours);
    const bool is_own = is_special_token(pipeline_.source.vocabulary().tokens()[ours]);
    const bool is_marians = class_ == kMarianTokenizer && token.starts_with(">>");  // It takes those off by itself.
    if (!is_own && (is_marians || !is_added_in(pipeline_, pipeline_.source, token))) continue;
    const bool is_sentinel = token.starts_with("<extra_id_");
    const bool is_tag = is_sentinel || is_language_tag(token) || pipeline_.prefix_tokens.contains(token);
    Json& entry = settings["added_tokens_decoder"][std::to_string(id)];
    entry = added_token(token, is_own || is_tag || token == "<mask>");
    entry["lstrip"] = keeps_spaces() && !pipeline_.source.rules()->spaced_tokens.contains(token);
    if (is_tag) special.push_back(token);
    sentinels += is_sentinel ? 1 : 0;
  }
  settings["additional_special_tokens"] = special;
  if (class_ == kT5Tokenizer) settings["extra_ids"] = sentinels;
  return settings;
}

Json ExportedTokenizer::settings() const {
  Json settings = added_tokens();
  settings.update({{"tokenizer_class", class_}, {"model_max_length", 1024}, {"clean_up_tokenization_spaces", false}});
  if (class_ == kM2m100Tokenizer) {  // CTranslate2's converter adds so many names to the vocabulary.
    settings["num_madeup_words"] = std::ranges::count_if(
        order(Side::kSource), [&](TokenId id) { return name_of(Side::kSource, id).starts_with("<unused_"); });
  }
  if (class_ == kPlainTokenizer) settings["model_input_names"] = Json::array({"input_ids", "attention_mask"});
  if (class_ == kMarianTokenizer) {
    settings["separate_vocabs"] = has_two_vocabularies_;
    if (!usage_.options.languages.source.empty()) settings["source_lang"] = usage_.options.languages.source;
    if (!usage_.options.languages.target.empty()) settings["target_lang"] = usage_.options.languages.target;
  }
  const std::vector<std::string> codes = m2m100_language_tokens();
  for (const auto& [key, prefix] :
       {std::pair{"src_lang", usage_.options.prefixes.source}, {"tgt_lang", usage_.options.prefixes.target}}) {
    const std::string code = first_word(prefix);
    if (class_ == kNllbTokenizer && is_language_tag(code)) settings[key] = code;
    if (class_ == kM2m100Tokenizer && std::ranges::count(codes, code) > 0)
      settings[key] = code.substr(2, code.size() - 4);
  }
  return settings;
}

void ExportedTokenizer::write(const Path& folder) const {
  write_file(folder / "tokenizer_config.json", settings().dump(2) + "\n");
  if (class_ != kMarianTokenizer && class_ != kM2m100Tokenizer) return write_library_files(folder);
  write_file(folder / "vocab.json", vocabulary_of(Side::kSource, listed_).dump(0) + "\n");
  if (class_ == kM2m100Tokenizer)
    return write_file(folder / "sentencepiece.bpe.model", pipeline_.source.subword_model());
  write_file(folder / "source.spm", pipeline_.source.subword_model());
  write_file(folder / "target.spm", pipeline_.target.subword_model());
  if (has_two_vocabularies_)
    write_file(folder / "target_vocab.json", vocabulary_of(Side::kTarget, order(Side::kTarget).size()).dump(0) + "\n");
}

Json ExportedTokenizer::post_processor() const {
  Json steps = Json::array({{{"Sequence", {{"id", "A"}, {"type_id", 0}}}}});
  Json tokens = Json::object();
  for (const TokenId id : {kBosId, kEosId}) {
    if (!(id == kBosId ? pipeline_.source_controls.start : pipeline_.source_controls.end)) continue;
    const std::string name = kTheirSpecialTokens.at(id);
    steps.insert(id == kBosId ? steps.begin() : steps.end(), Json{{"SpecialToken", {{"id", name}, {"type_id", 0}}}});
    tokens[name] = {{"id", name}, {"ids", {id_of(id).value_or(0)}}, {"tokens", {name}}};
  }
  Json pair = steps;
  pair.push_back({{"Sequence", {{"id", "B"}, {"type_id", 0}}}});
  return {{"type", "TemplateProcessing"}, {"single", steps}, {"pair", pair}, {"special_tokens", tokens}};
}

// tokenizer.json's normalizer, pre_tokenizer and decoder.
Json ExportedTokenizer::text_steps(const std::string& character_map) const {
  const bool joins = keeps_spaces() && pipeline_.source.rules()->joins_after_tokens;
  // Before its version 0.19, the library needs add_prefix_space.
  const Json metaspace = {{"type", "Metaspace"},
                          {"replacement", kSpacer},
                          {"add_prefix_space", true},
                          {"prepend_scheme", joins ? "first" : "always"},
                          {"split", true}};
  Json normalizers = Json::array();
  if (!character_map.empty())
    normalizers.push_back({{"type", "Precompiled"}, {"precompiled_charsmap", to_base64(character_map)}});
  // Only spaces divide words. Any other white space is a piece, unless the normalizer has made it a space.
  Json splitters = Json::array(
      {Json::parse(R"({"type": "Split", "pattern": {"String": " "}, "behavior": "Removed", "invert": false})"),
       metaspace});
  Json steps = {{"decoder", metaspace}};
  if (keeps_spaces()) {
    normalizers.push_back(Json::parse(R"({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})"));
    splitters.erase(0);
  } else if (class_ == kPlainTokenizer) {  // It may spell in bytes.
    steps["decoder"] = Json::parse(
        R"({"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})");
  }
  steps["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", splitters}};
  if (normalizers.size() == 1) steps["normalizer"] = normalizers.front();
  if (normalizers.size() > 1) steps["normalizer"] = {{"type", "Sequence"}, {"normalizers", normalizers}};
  return steps;
}

// tokenizer.json, and the SentencePiece model with the same ids.
void ExportedTokenizer::write_library_files(const Path& folder) const {
  using Type = SubwordModel::PieceType;
  const bool is_nllb = class_ == kNllbTokenizer;
  SubwordModel subwords = SubwordModel::parse(pipeline_.source.subword_model());
  std::unordered_map<std::string, SubwordModel::Piece> pieces;
  for (const SubwordModel::Piece& piece : std::exchange(subwords.pieces, {})) pieces[piece.text] = piece;
  Json scores = Json::array();
  for (const TokenId id : std::span(order(Side::kSource)).first(listed_)) {
    const std::string token = name_of(Side::kSource, id);
    const SubwordModel::Piece piece =
        pieces.contains(token) ? pieces[token] : SubwordModel::Piece{token, 0, Type::kControl};
    scores.push_back({token, piece.score});
    if (!is_nllb || id != kPadId) subwords.pieces.push_back(piece);
  }
  if (is_nllb)
    std::ranges::stable_partition(subwords.pieces, [](const auto& piece) { return piece.type == Type::kUnknown; });
  write_file(folder / (is_nllb ? "sentencepiece.bpe.model" : "spiece.model"), subwords.serialize());

  const Json config = settings();
  std::map<int64_t, Json> added;
  for (const auto& [id, token] : config.at("added_tokens_decoder").items())
    (added[std::stoll(id)] = token)["id"] = std::stoll(id);
  Json file = text_steps(subwords.character_map());
  file.update({{"version", "1.0"}, {"post_processor", post_processor()}});
  for (const auto& entry : added) file["added_tokens"].push_back(entry.second);
  if (subwords.is_bpe()) {
    file["model"] = {{"type", "BPE"},
                     {"unk_token", "<unk>"},
                     {"fuse_unk", true},
                     {"vocab", vocabulary_of(Side::kSource, listed_)},
                     {"merges", merges_of(subwords.pieces, pipeline_.source)}};
  } else {
    file["model"] = {{"type", "Unigram"},
                     {"unk_id", id_of(pipeline_.target.vocabulary().unknown_id()).value_or(0)},
                     {"vocab", scores}};
  }
  file["model"]["byte_fallback"] = subwords.has_byte_fallback();
  write_file(folder / "tokenizer.json", file.dump() + "\n");
}

}  // namespace nmt::hf
