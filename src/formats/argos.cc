#include "formats/argos.h"

#include <regex>

#include "base/error.h"
#include "base/json.h"
#include "base/zip_file.h"
#include "formats/codec_files.h"
#include "formats/ctranslate2_export.h"
#include "text/languages.h"

namespace nmt {
namespace {

std::string language_of(const std::string& given, const Path& file, std::string_view key) {
  if (std::regex_match(given, std::regex("[a-z]{2,3}(-[A-Za-z]{2,4})?"))) return given;
  if (std::string code = language_of_file(file); given.empty() && !code.empty()) return code;
  throw UserError("an Argos package names its languages. Set data.{} to a code such as en or de.", key);
}

}  // namespace

LanguagePair check_for_argos(const DataConfig& data, const TextCodec& codec) {
  if (codec.source.subword_model().empty() || codec.source.subword_model() != codec.target.subword_model()) {
    throw UserError(
        "an Argos package needs one SentencePiece model for both languages, and this model has {}. Export as "
        "ctranslate2, or train a new model with shared data.subwords.",
        codec.source.subword_model().empty() || codec.target.subword_model().empty() ? "text split by spaces" : "two");
  }
  const ParallelFiles files = data.train_files.empty() ? ParallelFiles() : data.train_files.front();
  return {language_of(data.tmx.source_language, files.source, "source_language"),
          language_of(data.tmx.target_language, files.target, "target_language")};
}

void write_argos(const Checkpoint& checkpoint, const LanguagePair& languages, const Path& folder) {
  const Path package = folder / fmt::format("translate-{}_{}", languages.source, languages.target);
  make_directories(package / "model");
  write_ctranslate2(checkpoint, ExportFormat::kInt8, package / "model");
  write_subword_models(read_codec(checkpoint.folder), package);
  const Json metadata = {{"package_version", fmt::format("1.{}", checkpoint.step)},
                         {"argos_version", "1.9.0"},
                         {"from_code", languages.source},
                         {"from_name", language_name(languages.source)},
                         {"to_code", languages.target},
                         {"to_name", language_name(languages.target)}};
  write_file(package / "metadata.json", metadata.dump(2, ' ', /*ensure_ascii=*/true) + "\n");
  zip_folder(package, package.string() + ".argosmodel");
  std::filesystem::remove_all(package);
}

}  // namespace nmt
