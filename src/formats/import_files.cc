#include "formats/import_files.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "base/zip_file.h"
#include "formats/checkpoint_store.h"
#include "formats/codec_files.h"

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
  if (is_directory(folder_)) return;
  std::filesystem::remove_all(scratch_);
  make_directories(scratch_);
  try {
    unzip_files(std::exchange(folder_, scratch_), kPackageFiles, scratch_, 16 * kGiB);
  } catch (const std::runtime_error&) {
    std::filesystem::remove_all(scratch_);
    throw;
  }
}

ImportFiles::~ImportFiles() {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_, ignored);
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
  Json object = file.empty() ? Json::object() : parse_json(read_file(file, kMaxYamlBytes));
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

Tokenizer ImportFiles::tokenizer(const std::string& side, const Vocabulary& vocabulary) const {
  Path file =
      side == "target" && !request_.target_tokenizer.empty() ? request_.target_tokenizer : request_.source_tokenizer;
  if (file.empty()) file = find({side + ".spm", side + ".model", "sentencepiece.model"});
  if (!file.empty()) return {read_file(file, kMaxVocabularyBytes), file, vocabulary};
  if (!find({"bpe.model"}).empty()) {
    log::warning(
        "the package's Moses and BPE tokenizer can't be loaded, so the {} text must be tokenized with it beforehand.",
        side);
  } else {
    log::warning(
        "no SentencePiece model was found, so the {} text must be split by spaces as the model expects. "
        "If it has such a model, import it again with --{}_tokenizer FILE.",
        side, side);
  }
  return Tokenizer(vocabulary);
}

std::vector<std::string> ImportFiles::protected_tokens() const {
  const Path ours = folder_ / kExportedCheckpointFolder;
  return exists(ours / kModelConfigFile) ? read_codec(ours).protected_tokens : std::vector<std::string>();
}

}  // namespace nmt
