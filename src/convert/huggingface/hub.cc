#include "convert/huggingface/hub.h"

#include <algorithm>
#include <regex>

#include "base/digest.h"
#include "base/error.h"
#include "base/http.h"
#include "base/log.h"
#include "base/nearest_name.h"
#include "base/progress_bar.h"
#include "base/units.h"
#include "base/utf8.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/tokenizer_files.h"
#include "convert/huggingface/weight_files.h"

namespace nmt::hf {
namespace {

// Besides config.json and the weights. A model has only some of them.
constexpr std::array kSmallFiles = {"generation_config.json",
                                    "tokenizer_config.json",
                                    "special_tokens_map.json",
                                    "added_tokens.json",
                                    "tokenizer.json",
                                    "vocab.json",
                                    "target_vocab.json",
                                    "source.spm",
                                    "target.spm",
                                    "spiece.model",
                                    "sentencepiece.bpe.model",
                                    "README.md"};

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;

std::string setting(const char* variable, const std::string& usual = "") {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != 0 ? value : usual;
}

Path folder_setting(const char* variable, const Path& usual) {
  const std::string folder = setting(variable, usual);
  return folder.starts_with("~/") ? setting("HOME") + folder.substr(1) : folder;
}

std::string first_line_of(const Path& file) {
  const std::string text = read_file(file, kMaxSettingsBytes);
  return std::string(utf8::trim(std::string_view(text).substr(0, text.find('\n'))));
}

// What a server sends may name a file only if it is such a hash.
bool is_hash(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

class Unreachable : public RunError {
 public:
  using RunError::RunError;
};

class HubModel {
 public:
  explicit HubModel(const std::string& name)
      : name_(name),
        endpoint_(setting("HF_ENDPOINT", "https://huggingface.co")),
        token_(utf8::trim(setting("HF_TOKEN"))) {
    const Path home =
        folder_setting("HF_HOME", folder_setting("XDG_CACHE_HOME", setting("HOME", ".") + "/.cache") / "huggingface");
    cache_ = folder_setting("HF_HUB_CACHE", home / "hub") / ("models--" + utf8::replace_all(name, "/", "--"));
    if (token_.empty() && is_regular_file(home / "token")) token_ = first_line_of(home / "token");
    if (!std::ranges::all_of(token_, [](char letter) { return letter > ' ' && letter <= '~'; }))
      throw UserError(
          "the Hugging Face token has a space or a special character in it. Set HF_TOKEN to the token alone.");
    while (endpoint_.ends_with('/')) endpoint_.pop_back();
  }

  // Empty unless the last download is whole.
  Path cached() const {
    if (!is_regular_file(cache_ / "refs/main")) return {};
    const std::string commit = first_line_of(cache_ / "refs/main");
    const Path folder = cache_ / "snapshots" / commit;
    const auto has = [&](const char* file) { return exists(folder / file); };
    return is_hash(commit, kSha1Digits) && has("config.json") && std::ranges::any_of(kWeightFileNames, has) ? folder
                                                                                                            : Path();
  }

  Path download() {
    const auto first = describe("config.json");
    if (!first)
      throw UserError("{} has no model '{}'. Check its name, which is written like google-t5/t5-small.", endpoint_,
                      name_);
    commit_ = first->commit;
    if (!is_hash(commit_, kSha1Digits))
      throw RunError("{} doesn't answer as Hugging Face's hub does. Check HF_ENDPOINT.", endpoint_);
    const Path folder = cache_ / "snapshots" / commit_;
    for (const Path& each : {folder, cache_ / "blobs", cache_ / "refs"}) make_directories(each);
    fetch("config.json");
    family_of(read_json_object(folder / "config.json").value("model_type", ""));  // Before anything large.
    for (const char* file : kSmallFiles) fetch(file);
    const auto* weights =
        std::ranges::find_if(kWeightFileNames, [&](const char* file) { return exists(folder / file); });
    if (weights == kWeightFileNames.end())
      weights = std::ranges::find_if(kWeightFileNames, [&](const char* file) { return fetch(file); });
    if (weights != kWeightFileNames.end() && Path(*weights).extension() == ".json") {
      for (const std::string& shard : shards_of(folder / *weights)) fetch(shard);
    }
    replace_file(cache_ / "refs/main", commit_);
    return folder;
  }

 private:
  struct RemoteFile {
    std::string commit;
    std::string hash;  // SHA-256 for a large file, and Git's for a small one.
    int64_t size = 0;
  };

  std::string url_of(const std::string& file) const {
    return fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, commit_, file);
  }

  void refuse_status(int64_t status) const {
    if (status == 401 || status == 403) {
      throw UserError(
          "{} refuses '{}' (status {}). Check its name. If it is private or gated, accept its terms there and set "
          "HF_TOKEN.",
          endpoint_, name_, status);
    }
    if (status >= 400) throw Unreachable("{} answers with status {}. Try again later.", endpoint_, status);
  }

  std::optional<RemoteFile> describe(const std::string& file) const {
    HttpAnswer answer = http_get({url_of(file), token_});
    if (!answer.error.empty())
      throw Unreachable("{} can't be reached: {}. Check the network and HF_ENDPOINT.", endpoint_, answer.error);
    if (answer.status == 404) return std::nullopt;
    refuse_status(answer.status);
    const auto header = [&](const char* linked, const char* own) {
      return answer.headers[answer.headers.contains(linked) ? linked : own];
    };
    std::string hash = utf8::replace_all(utf8::replace_all(header("x-linked-etag", "etag"), "W/", ""), "\"", "");
    return RemoteFile{answer.headers["x-repo-commit"], std::move(hash),
                      std::strtoll(header("x-linked-size", "content-length").c_str(), nullptr, 10)};
  }

  // False if the model has no such file.
  bool fetch(const std::string& file) const {
    const Path link = cache_ / "snapshots" / commit_ / file;
    if (exists(link)) return true;
    const auto remote = describe(file);
    if (!remote) return false;
    if (!is_hash(remote->hash, kSha1Digits) && !is_hash(remote->hash, kSha256Digits))
      throw RunError("{} gives no checksum for {}, so it doesn't answer as Hugging Face's hub does. Check HF_ENDPOINT.",
                     endpoint_, file);
    if (!exists(cache_ / "blobs" / remote->hash)) download_blob(file, *remote);
    std::filesystem::remove(link);
    create_symlink("../../blobs/" + remote->hash, link);
    return true;
  }

  void download_blob(const std::string& file, const RemoteFile& remote) const {
    const Path partial = cache_ / "blobs" / (remote.hash + ".incomplete");
    File output(partial, File::Mode::kAppend);
    if (!output.try_lock())
      throw UserError("another program is downloading '{}'. Run again when it has finished.", name_);
    if (std::cmp_greater(remote.size, file_size(partial) + space(partial).available))
      throw RunError("{} needs {}, and '{}' has less room. Free some, or set HF_HOME.", file, format_bytes(remote.size),
                     cache_.string());
    if (remote.size >= kMiB)
      log::info("Downloading {} ({}) into '{}'", file, format_bytes(remote.size), cache_.string());
    const auto is_sound = [&] {
      return (remote.hash.size() == kSha1Digits ? git_blob_id_of(partial) : sha256_of(partial)) == remote.hash;
    };
    const bool resumes = file_size(partial) > 0;
    complete(file, remote, output);
    if (resumes && !is_sound()) {  // The earlier part may be at fault.
      resize_file(partial, 0);
      complete(file, remote, output);
    }
    if (!is_sound()) {
      std::filesystem::remove(partial);
      throw RunError(
          "{} arrived with the wrong checksum, and was deleted. Run again; if that recurs, check your proxy.", file);
    }
    output.sync();
    rename_durably(partial, cache_ / "blobs" / remote.hash);
  }

  // Goes on after a broken connection, for as long as that brings it further.
  void complete(const std::string& file, const RemoteFile& remote, File& output) const {
    constexpr int kMostFruitlessTries = 3;
    auto size = static_cast<int64_t>(file_size(output.path()));
    ProgressBar progress(file, remote.size - size, ProgressBar::Unit::kBytes);
    const auto take = [&](std::string_view block) {
      size += std::ssize(block);
      if (size > std::max(remote.size, kMaxVocabularyBytes))
        throw RunError("{} is longer than {} announced.", file, endpoint_);
      output.write(block);
      progress.advance(std::ssize(block));
    };
    int64_t furthest = size;
    for (int fruitless = 0; size == 0 || size < remote.size;) {
      const HttpAnswer answer = http_get({url_of(file), token_, size, take});
      if (answer.cannot_resume || answer.status == 416) {
        resize_file(output.path(), 0);
        size = 0;
      } else {
        refuse_status(answer.status);
        if (answer.error.empty()) return;
      }
      fruitless = size > furthest ? 0 : fruitless + 1;
      furthest = std::max(furthest, size);
      if (fruitless == kMostFruitlessTries)
        throw RunError("the download of {} broke off: {}. The same command resumes it.", file, answer.error);
    }
  }

  std::string name_;
  std::string endpoint_;
  std::string token_;
  Path cache_;
  std::string commit_ = "main";
};

}  // namespace

Path fetch_model(const std::string& name) {
  if (name.size() > 200 || !std::regex_match(name, std::regex(R"((\w[\w.-]*/)?\w[\w.-]*)"))) {
    throw UserError(
        "--hub '{}' is not a model's name. Write it like google-t5/t5-small, or give a folder as --input_dir.", name);
  }
  HubModel model(name);
  Path cached = model.cached();
  if (const std::string offline = ascii_lowercase(setting("HF_HUB_OFFLINE"));
      offline == "1" || offline == "true" || offline == "yes" || offline == "on") {
    if (cached.empty())
      throw UserError("'{}' is not in Hugging Face's cache, and HF_HUB_OFFLINE forbids downloading it. Unset that.",
                      name);
    return cached;
  }
  try {
    return model.download();
  } catch (const Unreachable& error) {
    if (cached.empty()) throw;
    log::warning("{} The copy in the cache is used.", error.what());
    return cached;
  }
}

}  // namespace nmt::hf
