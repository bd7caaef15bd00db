#include "data/corpus_cache.h"

#include <bit>
#include <cstring>

#include "base/json.h"
#include "base/random.h"
#include "base/units.h"

namespace nmt {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Misalignment, part, first_line, last_line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Suspects, sampled, copies, others)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TokenCounts, all, unknown)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PairShape, source, target)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CorpusSummary, part_sizes, dropped, source, target, longest, total_cost,
                                                unseen_tokens, validation_set, validation_lines, validation_pairs_kept,
                                                validation_sources_kept, misalignments, suspects)

namespace {

static_assert(std::endian::native == std::endian::little, "numbers are cut to their first bytes");

constexpr const char* kTokensFile = "tokens.bin";
constexpr const char* kIndexFile = "index.bin";
constexpr const char* kHashesFile = "hashes.bin";
constexpr const char* kSummaryFile = "summary.json";
constexpr size_t kFieldBytes = 4;
constexpr size_t kOffsetBytes = 8;
constexpr int64_t kPairsCheckedOnOpening = 100'000;

void append_number(std::string& bytes, uint64_t number, size_t width) {
  bytes.append(reinterpret_cast<const char*>(&number), width);
}

void append_hash(std::string& bytes, const PairHash& hash) {
  for (const uint64_t number : {hash.source, hash.target}) append_number(bytes, number, sizeof number);
}

uint64_t number_at(const char* bytes, size_t width) {
  uint64_t number = 0;
  std::memcpy(&number, bytes, width);
  return number;
}

// Also ties a record to its place and to its cache.
uint32_t record_checksum(std::string_view rest, const CacheIdentity& identity, int64_t number) {
  return static_cast<uint32_t>(hash_bytes(rest, derive_key(identity.key, number)));
}

void write_summary(const Path& folder, const CacheIdentity& identity, const CorpusSummary& summary) {
  replace_file(folder / kSummaryFile, dump_with_checksum({{"key", identity.key}, {"summary", summary}}));
}

Path without_summary(const Path& folder) {
  make_directories(folder);
  std::filesystem::remove(folder / kSummaryFile);
  return folder;
}

}  // namespace

CorpusCache::CorpusCache(const Path& folder, const CacheIdentity& identity, CorpusSummary summary)
    : folder_(folder),
      identity_(identity),
      summary_(std::move(summary)),
      tokens_(folder / kTokensFile),
      index_(folder / kIndexFile) {}

std::unique_ptr<CorpusCache> CorpusCache::open(const Path& folder, const CacheIdentity& identity) {
  try {
    const Json stored = parse_json(read_file(folder / kSummaryFile, 64 * kMiB));
    if (stored.at("key") != identity.key || fails_checksum(stored)) return nullptr;
    // Converting a huge fraction to an integer would be undefined.
    if (std::ranges::any_of(stored.flatten(), &Json::is_number_float)) return nullptr;
    std::unique_ptr<CorpusCache> cache(new CorpusCache(folder, identity, stored.at("summary").get<CorpusSummary>()));
    return cache->looks_sound() ? std::move(cache) : nullptr;
  } catch (const Json::exception&) {
    return nullptr;
  } catch (const UserError&) {
    return nullptr;
  }
}

bool CorpusCache::looks_sound() const {
  const auto pairs = static_cast<int64_t>(index_.bytes().size() / kOffsetBytes);
  const bool adds_up =
      summary_.part_sizes.size() == identity_.parts &&
      std::ranges::all_of(summary_.part_sizes, [&](int64_t size) { return size >= 0 && size <= pairs; }) &&
      std::ranges::all_of(summary_.misalignments,
                          [&](const Misalignment& found) { return found.part < identity_.parts; }) &&
      summary_.suspects.size() <= identity_.parts && summary_.size() == pairs && pairs > 0;
  if (!adds_up || !read_pair(pairs - 1)) return false;
  for (int64_t number = 0; number < std::min(pairs, kPairsCheckedOnOpening); ++number) {
    if (!read_pair(number)) return false;
  }
  return true;
}

std::optional<TokenPair> CorpusCache::read_pair(int64_t number) const {
  const auto end_of = [&](int64_t pair) {
    return number_at(index_.bytes().data() + pair * kOffsetBytes, kOffsetBytes);
  };
  const uint64_t begin = number > 0 ? end_of(number - 1) : 0;
  const uint64_t end = end_of(number);
  if (end > tokens_.bytes().size() || begin > end || end - begin < 2 * kFieldBytes) return std::nullopt;
  const std::string_view record(tokens_.bytes().data() + begin, end - begin);
  const size_t width = identity_.id_bytes();
  const auto source_length = static_cast<int64_t>(number_at(record.data() + kFieldBytes, kFieldBytes));
  const int64_t target_length = static_cast<int64_t>((record.size() - 2 * kFieldBytes) / width) - source_length;
  if (source_length < 1 || source_length > summary_.longest.source || target_length < 1 ||
      target_length >= summary_.longest.target ||
      number_at(&record.front(), kFieldBytes) != record_checksum(record.substr(kFieldBytes), identity_, number)) {
    return std::nullopt;
  }
  TokenPair pair{TokenIds(source_length), TokenIds(target_length)};
  const char* next = record.data() + 2 * kFieldBytes;
  for (const auto& [ids, vocabulary] :
       {std::pair{&pair.source, identity_.source_vocabulary}, std::pair{&pair.target, identity_.target_vocabulary}}) {
    for (TokenId& id : *ids) {
      id = static_cast<TokenId>(number_at(std::exchange(next, next + width), width));
      if (id < 0 || id >= vocabulary) return std::nullopt;
    }
  }
  return pair;
}

TokenPair CorpusCache::pair(int64_t number) const {
  if (auto pair = read_pair(number)) return std::move(*pair);
  std::error_code ignored;
  std::filesystem::remove(folder_ / kSummaryFile, ignored);
  throw DamagedCache(
      "the tokenized corpus in '{}' is damaged, and will be made again at the next start. Check the disk.",
      folder_.string());
}

bool CorpusCache::compare_with(ValidationOverlap validation, bool drops_validation_pairs) {
  if (!exists(folder_ / kHashesFile)) return false;
  const MappedFile file(folder_ / kHashesFile);
  const std::span hashes(reinterpret_cast<const PairHash*>(file.bytes().data()),
                         file.bytes().size() / sizeof(PairHash));
  if (std::ssize(hashes) < summary_.size()) return false;
  for (const PairHash& hash : hashes.first(summary_.size())) validation.add_training_pair(hash);
  validation.count_into(summary_);
  const auto is_held_out = [&](const PairHash& hash) { return validation.is_held_out(hash); };
  if (drops_validation_pairs && (std::ranges::any_of(hashes.first(summary_.size()), is_held_out) ||
                                 !std::ranges::all_of(hashes.subspan(summary_.size()), is_held_out)))
    return false;
  write_summary(folder_, identity_, summary_);
  return true;
}

CorpusCacheWriter::CorpusCacheWriter(const Path& folder, const CacheIdentity& identity)
    : folder_(without_summary(folder)),
      identity_(identity),
      tokens_(folder / kTokensFile, File::Mode::kWrite),
      index_(folder / kIndexFile, File::Mode::kWrite),
      hashes_(folder / kHashesFile, File::Mode::kWrite) {}

CorpusCacheWriter::~CorpusCacheWriter() {
  if (finished_) return;
  std::error_code ignored;
  for (const Path& path : {tokens_.path(), index_.path(), hashes_.path(), folder_})
    std::filesystem::remove(path, ignored);
}

void CorpusCacheWriter::add_validation_pair(const PairHash& hash) { validation_pairs_.insert(hash); }

void CorpusCacheWriter::add(const TokenPair& pair, const PairHash& hash) {
  append_hash(unwritten_hashes_, hash);
  std::string rest;
  append_number(rest, pair.source.size(), kFieldBytes);
  for (const TokenIds* ids : {&pair.source, &pair.target}) {
    for (const TokenId id : *ids) append_number(rest, id, identity_.id_bytes());
  }
  append_number(unwritten_tokens_, record_checksum(rest, identity_, pairs_++), kFieldBytes);
  unwritten_tokens_ += rest;
  append_number(unwritten_index_, written_bytes_ + unwritten_tokens_.size(), kOffsetBytes);
  if (std::ssize(unwritten_tokens_) > kMiB) flush();
}

void CorpusCacheWriter::flush() {
  written_bytes_ += unwritten_tokens_.size();
  tokens_.write(std::exchange(unwritten_tokens_, {}));
  index_.write(std::exchange(unwritten_index_, {}));
  hashes_.write(std::exchange(unwritten_hashes_, {}));
}

void CorpusCacheWriter::finish(const CorpusSummary& summary) {
  for (const PairHash& hash : validation_pairs_) append_hash(unwritten_hashes_, hash);
  flush();
  tokens_.sync();
  index_.sync();
  hashes_.sync();
  write_summary(folder_, identity_, summary);
  finished_ = true;
}

}  // namespace nmt
