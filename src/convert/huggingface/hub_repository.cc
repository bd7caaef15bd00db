#include "convert/huggingface/hub_repository.h"

#include <algorithm>
#include <regex>
#include <thread>

#include "base/digest.h"
#include "base/log.h"
#include "base/progress_bar.h"
#include "base/units.h"
#include "base/utf8.h"
#include "text/vocabulary.h"

namespace nmt::hf {
namespace {

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;
constexpr size_t kLongestHubName = 200;

// What a server sends may name a file only if it is such a hash.
bool is_hash(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string header_of(const HttpAnswer& answer, const char* name) {
  return answer.headers.contains(name) ? answer.headers.at(name) : "";
}

bool is_busy(int64_t status) { return status == 408 || status == 429 || (status >= 500 && status <= 504); }

// The hub tells when its limit ends as in `RateLimit: "api";r=0;t=55`. 0 if the server doesn't say.
int64_t seconds_asked_by(const HttpAnswer& answer) {
  const std::string limit = header_of(answer, "ratelimit");
  const size_t time = limit.find(";t=");
  if (answer.seconds_to_wait > 0 || answer.status != 429 || time == std::string::npos) return answer.seconds_to_wait;
  return std::strtoll(limit.c_str() + time + 3, nullptr, 10);
}

// The snapshot's file appears whole or not at all.
void link_or_copy(const Path& blob, const Path& file) {
  std::error_code failure;
  std::filesystem::remove(file);  // A link whose blob is gone.
  create_symlink("../../blobs" / blob.filename(), file, failure);
  if (!failure) return;
  const Path partial = blob.string() + ".copy";
  copy_file(blob, partial, std::filesystem::copy_options::overwrite_existing);
  rename_durably(partial, file);
}

}  // namespace

bool is_repository_name(const std::string& name) {
  return name.size() <= kLongestHubName && std::regex_match(name, std::regex(R"((\w[\w.-]*/)?\w[\w.-]*)"));
}

HubRepository::HubRepository(HubSettings settings, std::string name, std::string revision)
    : settings_(std::move(settings)),
      name_(std::move(name)),
      revision_(std::move(revision)),
      folder_(settings_.cache / ("models--" + utf8::replace_all(name_, "/", "--"))) {
  if (!is_repository_name(name_)) {
    throw UserError(
        "--hub '{}' is not a model's name. Write it like google-t5/t5-small, or give a folder as --input_dir.", name_);
  }
  if (revision_.size() > kLongestHubName || !std::regex_match(revision_, std::regex(R"(\w[\w.-]*(/\w[\w.-]*)*)")))
    throw UserError("'{}' is not a revision. Give a branch, a tag or a commit, such as refs/pr/4.", revision_);
}

Path HubRepository::cached_snapshot() const {
  const Path reference = folder_ / "refs" / revision_;
  const std::string commit =
      is_regular_file(reference) ? read_file(reference, kMaxSettingsBytes).substr(0, kSha1Digits) : revision_;
  return is_hash(commit, kSha1Digits) ? folder_ / "snapshots" / commit : Path();
}

Path HubRepository::resolve(std::initializer_list<const char*> files) {
  for (const char* file : files) {
    const auto remote = describe(file);
    if (!remote) continue;
    commit_ = remote->commit;
    if (!is_hash(commit_, kSha1Digits))
      throw RunError("{} doesn't answer as Hugging Face's hub does. Check HF_ENDPOINT.", settings_.endpoint);
    waits_ = true;
    for (const Path& each : {folder_ / "snapshots" / commit_, folder_ / "blobs"}) make_directories(each);
    return folder_ / "snapshots" / commit_;
  }
  if (revision_ != kMainBranch)
    throw Withheld("{} has no model '{}' at the revision '{}'. Check both.", settings_.endpoint, name_, revision_);
  throw Withheld("{} has no model '{}'. Check its name, which is written like google-t5/t5-small.", settings_.endpoint,
                 name_);
}

void HubRepository::remember() const {
  if (revision_ == commit_) return;
  const Path reference = folder_ / "refs" / revision_;
  make_directories(reference.parent_path());
  const auto lock = lock_blob("its revision", commit_);
  replace_file(reference, commit_);
}

HttpAnswer HubRepository::ask(const std::string& file, HttpGet request) const {
  constexpr int kMostRetries = 4;
  constexpr int64_t kLongestWait = 310;  // The hub counts requests over five minutes.
  request.url = fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, name_,
                            commit_.empty() ? utf8::replace_all(revision_, "/", "%2F") : commit_, file);
  request.bearer_token = settings_.token;
  request.seconds_of_silence = settings_.seconds_of_silence;
  for (int retry = 0;; ++retry) {
    HttpAnswer answer = http_get(request);
    const int64_t asked = seconds_asked_by(answer);
    if (!is_busy(answer.status) || !waits_ || retry == kMostRetries || asked > kLongestWait) return answer;
    const double seconds = asked > 0 ? static_cast<double>(asked) : 0.5 * (1U << static_cast<unsigned>(retry));
    log::info("{} is busy (status {}). Trying again in {} s.", settings_.endpoint, answer.status, seconds);
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
}

void HubRepository::refuse_status(const HttpAnswer& answer) const {
  if (answer.status == 401 || answer.status == 403) {
    throw Withheld(
        "{} refuses '{}' (status {}). Check its name. If it is private or gated, accept its terms there and set "
        "HF_TOKEN.",
        settings_.endpoint, name_, answer.status);
  }
  if (answer.status >= 400)
    throw Unreachable("{} answers with status {}. Try again later.", settings_.endpoint, answer.status);
}

std::optional<HubRepository::RemoteFile> HubRepository::describe(const std::string& file) const {
  // The redirection to a large file tells all, and the store behind it may answer only a GET.
  const auto tells_all = [](const HttpHeaders& headers) {
    return headers.contains("x-linked-etag") && headers.contains("x-linked-size");
  };
  const HttpAnswer answer = ask(file, {.has_enough = tells_all});
  if (!answer.error.empty())
    throw Unreachable("{} can't be reached: {}. Check the network and HF_ENDPOINT.", settings_.endpoint, answer.error);
  if (answer.status == 404 && header_of(answer, "x-error-code") == "RevisionNotFound")
    throw UserError("'{}' has no revision '{}'. Its page on the hub lists its branches and commits.", name_, revision_);
  if (answer.status == 404) return std::nullopt;
  refuse_status(answer);
  const auto header = [&](const char* linked, const char* own) {
    return header_of(answer, answer.headers.contains(linked) ? linked : own);
  };
  return RemoteFile{header_of(answer, "x-repo-commit"),
                    utf8::replace_all(utf8::replace_all(header("x-linked-etag", "etag"), "W/", ""), "\"", ""),
                    std::strtoll(header("x-linked-size", "content-length").c_str(), nullptr, 10)};
}

bool HubRepository::fetch(const std::string& file) const {
  const Path wanted = folder_ / "snapshots" / commit_ / file;
  if (exists(wanted)) return true;
  const auto remote = describe(file);
  if (!remote) return false;
  if (!is_hash(remote->hash, kSha1Digits) && !is_hash(remote->hash, kSha256Digits)) {
    throw RunError("{} gives no checksum for {}, so it doesn't answer as Hugging Face's hub does. Check HF_ENDPOINT.",
                   settings_.endpoint, file);
  }
  const auto lock = lock_blob(file, remote->hash);
  if (exists(wanted)) return true;  // Another program has brought it meanwhile.
  const Path blob = folder_ / "blobs" / remote->hash;
  if (!exists(blob)) download_blob(file, *remote);
  link_or_copy(blob, wanted);
  return true;
}

// It is opened anew for each try, since its holder may delete it.
std::unique_ptr<File> HubRepository::lock_blob(const std::string& file, const std::string& hash) const {
  constexpr int kTriesBeforeSaying = 10;
  const Path locks = settings_.cache / ".locks" / folder_.filename();
  make_directories(locks);
  for (int tries = 0;; ++tries) {
    auto lock = std::make_unique<File>(locks / (hash + ".lock"), File::Mode::kAppend);
    if (lock->try_lock() && exists(lock->path())) return lock;
    if (tries == kTriesBeforeSaying) log::info("Waiting for another program that is downloading {}", file);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

void HubRepository::download_blob(const std::string& file, const RemoteFile& remote) const {
  const Path partial = folder_ / "blobs" / (remote.hash + ".incomplete");
  File output(partial, File::Mode::kAppend);
  if (std::cmp_greater(remote.size, file_size(partial) + space(partial).available))
    throw RunError("{} needs {}, and '{}' has less room. Free some, or set HF_HOME.", file, format_bytes(remote.size),
                   folder_.string());
  if (remote.size >= kMiB)
    log::info("Downloading {} ({}) into '{}'", file, format_bytes(remote.size), folder_.string());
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
    throw RunError("{} arrived with the wrong checksum, and was deleted. Run again; if that recurs, check your proxy.",
                   file);
  }
  output.sync();
  rename_durably(partial, folder_ / "blobs" / remote.hash);
}

// Goes on after a broken connection, for as long as that brings it further.
void HubRepository::complete(const std::string& file, const RemoteFile& remote, File& output) const {
  constexpr int kMostFruitlessTries = 3;
  auto size = static_cast<int64_t>(file_size(output.path()));
  ProgressBar progress(file, remote.size - size, ProgressBar::Unit::kBytes);
  const auto take = [&](std::string_view block) {
    size += std::ssize(block);
    if (size > std::max(remote.size, kMaxVocabularyBytes))
      throw RunError("{} is longer than {} announced.", file, settings_.endpoint);
    output.write(block);
    progress.advance(std::ssize(block));
  };
  int64_t furthest = size;
  for (int fruitless = 0; size == 0 || size < remote.size;) {
    const HttpAnswer answer = ask(file, {.first_byte = size, .take = take});
    if (answer.cannot_resume || answer.status == 416) {
      resize_file(output.path(), 0);
      size = 0;
    } else {
      refuse_status(answer);
      if (answer.error.empty()) return;
    }
    fruitless = size > furthest ? 0 : fruitless + 1;
    furthest = std::max(furthest, size);
    if (fruitless == kMostFruitlessTries)
      throw RunError("the download of {} broke off: {}. The same command resumes it.", file, answer.error);
  }
}

}  // namespace nmt::hf
