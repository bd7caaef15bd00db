#include "convert/import_files.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "base/zip_file.h"
#include "checkpoint/store.h"
#include "convert/argos.h"

namespace nmt {
namespace {

const std::set<std::string> kPackageFiles = {"model.bin",
                                             "config.json",
                                             "metadata.json",
                                             "sentencepiece.model",
                                             "bpe.model",
                                             "source.spm",
                                             "target.spm",
                                             "source.model",
                                             "target.model",
                                             "shared_vocabulary.json",
                                             "source_vocabulary.json",
                                             "target_vocabulary.json",
                                             "shared_vocabulary.txt",
                                             "source_vocabulary.txt",
                                             "target_vocabulary.txt"};

// A token may be any text, so only LF is special.
std::vector<std::string> tokens_of_lines(const std::string& text) {
  const bool has_crlf = text.ends_with("\r\n");
  std::istringstream lines(text);
  std::vector<std::string> tokens;
  for (std::string token; std::getline(lines, token); tokens.push_back(token)) {
    if (has_crlf && token.ends_with('\r')) token.pop_back();
  }
  return tokens;
}

void warn_of_missing_tokenizer(std::string_view side, bool has_bpe) {
  if (has_bpe) {
    log::warning(
        "the package's Moses and BPE tokenizer can't be loaded, so the {} text must be tokenized with it beforehand.",
        side);
  } else {
    log::warning(
        "no SentencePiece model was found, so the {} text must be split by spaces as the model expects. "
        "If it has such a model, import it again with --{}_tokenizer FILE.",
        side, side);
  }
}

// A package that was converted from OPUS-MT has only the source's model, since Argos merely joins the target's pieces.
void warn_of_foreign_pieces(const Tokenizer& target) {
  const std::vector<std::string>& tokens = target.vocabulary().tokens();
  const int64_t foreign = std::ranges::count_if(
      tokens, [&](const std::string& token) { return token.starts_with(kSpacer) && !target.has_piece(token); });
  if (foreign * 100 <= std::ssize(tokens)) return;
  log::warning(
      "the SentencePiece model lacks {} words of the target's vocabulary, so it is only the source's. Translating "
      "works, but training and scoring would split targets as the model never saw them. For those, import again with "
      "--target_tokenizer FILE; an OPUS-MT model's is its target.spm.",
      format_count(foreign));
}

}  // namespace

ImportFiles::ImportFiles(const ImportRequest& request, Path scratch)
    : request_(request), scratch_(std::move(scratch)), folder_(request.input) {
  if (!exists(folder_)) throw UserError("--input_dir '{}' doesn't exist. Check its name.", folder_.string());
  if (folder_.filename() == "model.bin") folder_ = absolute(folder_).parent_path();
  if (is_directory(folder_) && model().empty()) {
    for (const auto& entry : std::filesystem::directory_iterator(request.input)) {
      if (entry.path().extension() == ".argosmodel") folder_ = entry.path();
    }
  }
  package_ = folder_;
  if (is_directory(folder_)) return;
  std::filesystem::remove_all(scratch_.path);
  make_directories(scratch_.path);
  unzip_files(std::exchange(folder_, scratch_.path), kPackageFiles, scratch_.path, 16 * kGiB);
}

Path ImportFiles::find(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    for (const Path& folder : {folder_, folder_ / "model"}) {
      if (std::error_code missing; is_regular_file(folder / name, missing)) return folder / name;
    }
  }
  return {};
}

Json ImportFiles::json(const std::string& name) const {
  const Path file = find({name});
  Json object = file.empty() ? Json::object() : parse_json(read_file(file, kMaxSettingsBytes));
  if (!object.is_object()) throw UserError("the model's {} is not valid JSON. Download or convert it again.", name);
  return object;
}

std::vector<std::string> ImportFiles::tokens(const std::string& side, int64_t rows, const std::string& unknown) const {
  const Path file =
      find({"shared_vocabulary.json", side + "_vocabulary.json", "shared_vocabulary.txt", side + "_vocabulary.txt"});
  if (file.empty())
    throw UserError("'{}' has no {}_vocabulary.json or shared_vocabulary.json. Copy the whole model.",
                    request_.input.string(), side);
  const std::string text = read_file(file, kMaxVocabularyBytes);
  std::vector<std::string> all =
      file.extension() == ".json" ? parse_json(text).get<std::vector<std::string>>() : tokens_of_lines(text);
  if (std::ranges::count(all, unknown) == 0) all.push_back(unknown);
  if (std::ssize(all) != rows || rows > kMaxVocabularySize || !std::ranges::all_of(all, utf8::is_valid)) {
    throw UserError(
        "'{}' has {} tokens, and the model {} rows. They must be as many, at most {}, and UTF-8. Download or convert "
        "it again.",
        file.filename().string(), all.size(), rows, format_count(kMaxVocabularySize));
  }
  return all;
}

std::pair<Tokenizer, Tokenizer> ImportFiles::tokenizers(const Vocabulary& source, const Vocabulary& target) const {
  const auto first_of = [](std::initializer_list<Path> files) {
    const auto* found = std::ranges::find_if_not(files, &Path::empty);
    return found == files.end() ? Path() : *found;
  };
  const Path shared = find({"sentencepiece.model", "sentencepiece.bpe.model", "spiece.model"});
  const Path source_file = first_of({request_.source_tokenizer, find({"source.spm", "source.model"}), shared});
  const bool has_pieces =
      std::ranges::any_of(target.tokens(), [](const std::string& token) { return token.starts_with(kSpacer); });
  const Path target_file = first_of({request_.target_tokenizer, find({"target.spm", "target.model"}),
                                     request_.source_tokenizer, shared, has_pieces ? source_file : Path()});
  const auto open = [&](const Path& file, const std::string& model, const Vocabulary& vocabulary,
                        std::string_view side) {
    if (file.empty()) warn_of_missing_tokenizer(side, !find({"bpe.model"}).empty());
    return file.empty() ? Tokenizer(vocabulary) : Tokenizer(model, file, vocabulary);
  };
  const auto read = [](const Path& file) { return file.empty() ? "" : read_file(file, kMaxVocabularyBytes); };
  const std::string source_model = read(source_file);
  std::pair both{open(source_file, source_model, source, "source"),
                 open(target_file, target_file == source_file ? source_model : read(target_file), target, "target")};
  if (!source_model.empty() && both.second.subword_model() == source_model) warn_of_foreign_pieces(both.second);
  return both;
}

Path ImportFiles::own_checkpoint() const {
  const Path ours = (is_directory(request_.input) ? request_.input : folder_) / kExportedCheckpointFolder;
  return exists(ours / kModelConfigFile) ? ours : Path();
}

std::string ImportFiles::sentence_splitter() const { return read_sentence_splitter(package_); }

Tokenizer with_rules(const Tokenizer& tokenizer, std::optional<PublishedRules> rules) {
  if (!rules || tokenizer.subword_model().empty()) return tokenizer;
  return {tokenizer.subword_model(), "the model's subwords", tokenizer.vocabulary(), std::move(rules)};
}

}  // namespace nmt
