#include <algorithm>
#include <iterator>
#include <sstream>
#include <unordered_map>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "convert/huggingface/library_tokenizer.h"
#include "convert/huggingface/tokenizer_files.h"
#include "text/protected_tokens.h"
#include "text/subword_model.h"

namespace nmt::hf {
namespace {

constexpr size_t kLongestToken = 1000;

[[noreturn]] void refuse_tokenizer(std::string_view reason) {
  throw UserError("this model can't be imported: {}. Download it again, or save its tokenizer anew with transformers.",
                  reason);
}

// A token is written as its text, or as an object.
std::string text_of_token(const Json& token) { return token.is_object() ? token.at("content") : token; }

// The tokens of one table, by their ids.
class TokenList {
 public:
  explicit TokenList(int64_t rows) {
    if (rows > kMaxVocabularySize)
      refuse_tokenizer(fmt::format("it has over {} tokens", format_count(kMaxVocabularySize)));
    tokens_.resize(rows);
  }

  // An added token may lie past the table. Then the model never saw it.
  void put(const std::string& token, int64_t id, bool is_added = false) {
    if (token.size() > kLongestToken) refuse_tokenizer(fmt::format("a token has over {} bytes", kLongestToken));
    if (id < 0 || (id >= std::ssize(tokens_) && !is_added))
      refuse_tokenizer(fmt::format("its tokenizer gives '{}' the id {}, and its embeddings have {} rows", token, id,
                                   tokens_.size()));
    next_id_ = std::max(next_id_, std::min(id, kMaxVocabularySize) + 1);
    if (id >= std::ssize(tokens_) || !tokens_[id].empty() || !ids_.emplace(token, id).second) return;
    tokens_[id] = token;
  }

  void put_all(const Json& ids, bool are_added = false) {
    for (const auto& [token, id] : ids.items()) put(token, id, are_added);
  }

  void append(const std::string& token) {
    if (!ids_.contains(token)) put(token, next_id_, /*is_added=*/true);
  }

  ImportedVocabulary finish(const Json& settings) const {
    std::vector<std::string> tokens = tokens_;
    for (size_t id = 0; id < tokens.size(); ++id) {
      if (tokens[id].empty()) tokens[id] = fmt::format("<unused_{}>", id);
    }
    const auto name_of = [&](const char* key, const char* usual) {
      return settings.value(key, Json()).is_null() ? usual : text_of_token(settings[key]);
    };
    std::ranges::replace(tokens, name_of("pad_token", "<pad>"), std::string(kLeadingTokens[kPadId]));
    ImportedVocabulary vocabulary(tokens,
                                  {.unknown = name_of("unk_token", "<unk>"), .end = name_of("eos_token", "</s>")});
    if (vocabulary.rows[kEosId] == kNoRow || vocabulary.rows.back() == kNoRow)
      refuse_tokenizer("its vocabulary lacks </s> or <unk>");
    return vocabulary;
  }

 private:
  std::vector<std::string> tokens_;
  std::unordered_map<std::string, int64_t> ids_;
  int64_t next_id_ = 0;
};

std::string read_subword_model(const Path& file) {
  if (!exists(file)) throw UserError("'{}' is missing. Copy the whole model, with its tokenizer.", file.string());
  return read_file(file, kMaxVocabularyBytes);
}

// Reads what one of the four tokenizers keeps in a folder.
class TokenizerReader {
 public:
  TokenizerReader(const Path& folder, const std::string& model_type, VocabularySizes rows)
      : folder_(folder),
        settings_(read_json_object(folder / "special_tokens_map.json")),
        source_(rows.source),
        target_(rows.target) {
    const Json config = read_json_object(folder / "tokenizer_config.json");
    for (const auto& [key, value] : config.items()) {
      if (!value.is_null()) settings_[key] = value;
    }
    class_ = class_for(model_type);
    if (settings_.value("legacy_behaviour", false)) {
      throw UserError(
          "this model can't be imported: its tokenizer has legacy_behaviour, which puts the language code after the "
          "text. If it is NLLB as published, set that to false in tokenizer_config.json.");
    }
    rules_.uses_tokenizers = class_ == kNllbTokenizer || class_ == kT5Tokenizer;
    if (!rules_.uses_tokenizers) {
      read_vocab_json();
    } else if (exists(folder / "tokenizer.json")) {
      read_tokenizer_json();
    } else {
      read_ids_of_pieces();
    }
    read_added_tokens();
  }

  ImportedTokenizer finish() const {
    ImportedVocabulary source = source_.finish(settings_);
    ImportedVocabulary target = (is_separate_ ? target_ : source_).finish(settings_);
    const Tokenizer first(source_model_, folder_ / "its tokenizer", source.vocabulary, rules_);
    const bool is_alike = !is_separate_ && target_model_.empty();
    TextPipeline pipeline{
        .source = first,
        .target = is_alike ? first : Tokenizer(target_model_, folder_ / "target.spm", target.vocabulary, rules_),
        .source_controls = {.end = true}};
    return {class_, std::move(source), std::move(target), std::move(pipeline)};
  }

 private:
  std::string class_for(const std::string& model_type) const {
    const std::string named = settings_.value("tokenizer_class", "");
    for (const std::string known : {kMarianTokenizer, kM2m100Tokenizer, kNllbTokenizer, kT5Tokenizer}) {
      if (named == known || named == known + "Fast" || named == "M" + known || named == "M" + known + "Fast")
        return known;
    }
    if (!named.empty()) {
      throw UserError(
          "this model can't be imported: its tokenizer is a {}, and nmt-train has those of Marian, M2M100, NLLB and "
          "T5.",
          named.substr(0, 80));
    }
    if (model_type != "m2m_100") return model_type == "marian" ? kMarianTokenizer : kT5Tokenizer;
    return exists(folder_ / "vocab.json") ? kM2m100Tokenizer : kNllbTokenizer;
  }

  void read_vocab_json() {
    const bool is_marian = class_ == kMarianTokenizer;
    source_model_ = read_subword_model(folder_ / (is_marian ? "source.spm" : "sentencepiece.bpe.model"));
    if (is_marian) target_model_ = read_subword_model(folder_ / "target.spm");
    const Json ids = read_json_object(folder_ / "vocab.json");
    if (ids.empty()) refuse_tokenizer("it has no vocab.json");
    source_.put_all(ids);
    is_separate_ = is_marian && settings_.value("separate_vocabs", false);
    if (is_separate_) target_.put_all(read_json_object(folder_ / "target_vocab.json"));
    for (const auto& [token, id] : ids.items()) {
      if (is_marian && token.starts_with(">>") && token.ends_with("<<")) rules_.added_tokens.insert(token);
    }
    if (is_marian) return;
    int64_t id = std::ssize(ids);
    for (const std::string& token : m2m100_language_tokens(settings_.value("language_codes", "m2m100"))) {
      source_.put(token, id++, /*is_added=*/true);
      rules_.added_tokens.insert(token);
    }
  }

  // It may have pieces that the SentencePiece model beside it lacks, so that one isn't read.
  void read_tokenizer_json() {
    LibraryTokenizer file(read_json_object(folder_ / "tokenizer.json"));
    for (const auto& [token, id] : file.listed_ids) source_.put(token, id);
    for (const auto& [token, id] : file.added_ids) source_.put(token, id, /*is_added=*/true);
    rules_ = std::move(file.rules);
    source_model_ = std::move(file.subword_model);
  }

  // NLLB's ids are fairseq's: four special tokens in place of SentencePiece's three.
  void read_ids_of_pieces() {
    const bool is_nllb = class_ == kNllbTokenizer;
    source_model_ = read_subword_model(folder_ / (is_nllb ? "sentencepiece.bpe.model" : "spiece.model"));
    if (is_nllb) source_.put_all({{"<s>", 0}, {"<pad>", 1}, {"</s>", 2}, {"<unk>", 3}});
    int64_t id = is_nllb ? 1 : 0;
    for (const SubwordModel::Piece& piece : SubwordModel::parse(source_model_).pieces) source_.put(piece.text, id++);
    constexpr int64_t kUsualSentinels = 100;
    const int64_t sentinels = is_nllb ? 0 : std::min(settings_.value("extra_ids", kUsualSentinels), kMaxVocabularySize);
    for (int64_t i = sentinels - 1; i >= 0 && !settings_.contains("added_tokens_decoder"); --i)
      add_token(fmt::format("<extra_id_{}>", i));
  }

  void read_added_tokens() {
    const Json by_id = settings_.value("added_tokens_decoder", Json::object());
    for (const auto& [id, token] : by_id.items())
      add_token(text_of_token(token), std::strtoll(id.c_str(), nullptr, 10));
    const Json by_text = read_json_object(folder_ / "added_tokens.json");
    for (const auto& [token, id] : by_text.items()) add_token(token, id);
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const Json& token : settings_.value(key, Json::array())) add_token(text_of_token(token));
    }
    if (class_ == kNllbTokenizer && std::ranges::none_of(rules_.added_tokens, is_language_tag))
      refuse_tokenizer("its language codes are in neither tokenizer.json nor tokenizer_config.json");
  }

  void add_token(const std::string& token) {
    source_.append(token);
    rules_.added_tokens.insert(token);
  }

  void add_token(const std::string& token, int64_t id) {
    source_.put(token, id, /*is_added=*/true);
    rules_.added_tokens.insert(token);
  }

  const Path& folder_;
  Json settings_;
  std::string class_;
  TokenList source_;
  TokenList target_;
  bool is_separate_ = false;
  std::string source_model_;
  std::string target_model_;  // Empty: the source's.
  PublishedRules rules_;
};

}  // namespace

Json read_json_object(const Path& file) {
  Json object = exists(file) ? parse_json(read_file(file, kMaxVocabularyBytes)) : Json::object();
  if (!object.is_object()) throw UserError("'{}' is not valid JSON. Download it again.", file.string());
  return object;
}

std::vector<std::string> m2m100_language_tokens(const std::string& language_codes) {
  std::istringstream codes(
      language_codes == "wmt21"
          ? "en ha is ja cs ru zh de"
          : "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr "
            "ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa "
            "pl "
            "ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu");
  std::vector<std::string> tokens;
  for (std::string code; codes >> code;) tokens.push_back("__" + code + "__");
  return tokens;
}

ImportedTokenizer import_tokenizer(const Path& folder, const std::string& model_type, VocabularySizes rows) {
  return TokenizerReader(folder, model_type, rows).finish();
}

}  // namespace nmt::hf
