#include "cli/commands/watched_files.h"

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"

namespace nmt {
namespace {

uint64_t stamp_of_files(const std::vector<Path>& files) {
  uint64_t stamp = 0;
  for (const Path& file : files) {
    try {
      stamp = derive_key(stamp, is_pipe(file) ? 1 : file_stamp(file));
    } catch (const std::exception&) {
      stamp = derive_key(stamp, 0);  // Reading it will say what is wrong.
    }
  }
  return stamp;
}

}  // namespace

WatchedFiles::WatchedFiles(const Config& config, const ModelDescription& model, const TranslateOptions& options)
    : config_(config), model_(model), options_(options) {
  const InferConfig& infer = config.infer;
  if (!infer.glossary.empty()) watched_.push_back({"glossary", {.glossary = infer.glossary}, {infer.glossary}});
  if (!infer.translation_memory.empty())
    watched_.push_back({"memory", {.translation_memory = infer.translation_memory}, infer.translation_memory});
  for (Watched& each : watched_) {
    each.stamp_read = each.stamp_seen = stamp_of_files(each.files);
    read(each);
  }
}

void WatchedFiles::read(Watched& watched) {
  ClientWords fresh = load_client_words(watched.config, config_.data.reading, model_, options_);
  const std::scoped_lock lock(mutex_);
  // The old one is freed after the lock.
  fresh.glossary ? words_.glossary.swap(fresh.glossary) : words_.memory.swap(fresh.memory);
  watched.fault.clear();
}

void WatchedFiles::refresh() {
  for (Watched& each : watched_) {
    const uint64_t stamp = stamp_of_files(each.files);
    if (std::exchange(each.stamp_seen, stamp) != stamp || std::exchange(each.stamp_read, stamp) == stamp) continue;
    try {
      read(each);
    } catch (const std::exception& error) {
      // The cause may quote the file, so it is kept from the log.
      log::warning(
          "the {} '{}' has changed, and can't be read, so the old one stays in use. The server's page says why.",
          each.kind, each.files.front().string());
      const std::scoped_lock lock(mutex_);
      each.fault = ending_of(error).message;
    }
  }
}

ClientWords WatchedFiles::current() const {
  const std::scoped_lock lock(mutex_);
  return words_;
}

Json WatchedFiles::describe() const {
  const std::scoped_lock lock(mutex_);
  Json list = Json::array();
  for (const Watched& each : watched_) {
    const bool is_glossary = !each.config.glossary.empty();
    const auto size = static_cast<int64_t>(is_glossary ? words_.glossary->size() : words_.memory->size());
    list.push_back(
        {{"kind", each.kind}, {"size", count_of(size, is_glossary ? "term" : "unit")}, {"fault", each.fault}});
  }
  return list;
}

}  // namespace nmt
