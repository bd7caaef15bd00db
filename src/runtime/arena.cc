#include "runtime/arena.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "base/error.h"
#include "base/units.h"
#include "runtime/system_memory.h"

namespace nmt {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kPage = int64_t{64} * 1024;  // The unit of bookkeeping: a multiple of the system's page.
constexpr int64_t kHugePage = 2 * kMiB;

std::optional<int64_t> address_space_left() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur > INT64_MAX) return std::nullopt;
  int64_t used_pages = 0;
  std::ifstream("/proc/self/statm") >> used_pages;
  return std::max<int64_t>(0, static_cast<int64_t>(limit.rlim_cur) - used_pages * sysconf(_SC_PAGESIZE));
}

}  // namespace

Arena::Arena() {
  // Addresses cost nothing until they are touched; the surplus absorbs fragmentation. Under `ulimit -v`,
  // half of what is left stays free for libraries, threads and the mapped corpus.
  capacity_ = divide_rounding_up(4 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), kGiB) * kGiB;
  if (const auto left = address_space_left()) capacity_ = std::min(capacity_, *left / 2 / kHugePage * kHugePage);
  while ((mapping_ = mmap(nullptr, capacity_ + kHugePage, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) == MAP_FAILED) {
    capacity_ /= 2;
    if (capacity_ < 64 * kMiB) throw RunError("cannot reserve address space for tensors. Check 'ulimit -v'.");
  }
  base_ = static_cast<char*>(mapping_) + (kHugePage - reinterpret_cast<uintptr_t>(mapping_) % kHugePage);
  madvise(base_, capacity_, MADV_HUGEPAGE);
  limit_ = capacity_;
  add_free_block(0, capacity_);
}

Arena::~Arena() {
  ASAN_UNPOISON_MEMORY_REGION(base_, std::ssize(page_is_resident_) * kPage);
  munmap(mapping_, capacity_ + kHugePage);
}

void Arena::add_free_block(int64_t offset, int64_t size) {
  free_by_offset_.emplace(offset, size);
  free_by_size_.emplace(size, offset);
}

void Arena::remove_free_block(int64_t offset, int64_t size) {
  free_by_offset_.erase(offset);
  free_by_size_.erase({size, offset});
}

int64_t Arena::count_absent_pages(int64_t offset, int64_t size) const {
  const auto pages = page_is_resident_.begin();
  return std::count(pages + offset / kPage, pages + divide_rounding_up(offset + size, kPage), 0);
}

void* Arena::allocate(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const int64_t size = divide_rounding_up(std::max<int64_t>(bytes, 1), kAlignment) * kAlignment;
  const auto best_fit = free_by_size_.lower_bound({size, 0});
  if ((failure_hook_ && failure_hook_()) || stats_.live_bytes + size > limit_ || best_fit == free_by_size_.end()) {
    ++stats_.retries;  // As on CUDA, where every failure follows a retry.
    return nullptr;
  }
  const auto [block_size, offset] = *best_fit;
  const int64_t end_page = divide_rounding_up(offset + size, kPage);
  if (end_page > std::ssize(page_is_resident_)) page_is_resident_.resize(end_page);
  int64_t absent = count_absent_pages(offset, size);
  if (absent > 0 && resident_pages_ + absent > divide_rounding_up(limit_, kPage)) {
    ++stats_.retries;
    release_free_pages();
    absent = count_absent_pages(offset, size);
  }
  resident_pages_ += absent;
  std::fill(page_is_resident_.begin() + offset / kPage, page_is_resident_.begin() + end_page, 1);

  remove_free_block(offset, block_size);
  if (block_size > size) add_free_block(offset + size, block_size - size);
  live_sizes_.emplace(offset, size);
  stats_.live_bytes += size;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
  ASAN_POISON_MEMORY_REGION(base_ + offset, size);  // These do nothing without AddressSanitizer.
  ASAN_UNPOISON_MEMORY_REGION(base_ + offset, bytes);
  return base_ + offset;
}

void Arena::free(void* block) {
  const std::scoped_lock lock(mutex_);
  int64_t begin = static_cast<char*>(block) - base_;
  int64_t end = begin + live_sizes_.at(begin);
  live_sizes_.erase(begin);
  stats_.live_bytes -= end - begin;
  ASAN_POISON_MEMORY_REGION(block, end - begin);
  if (const auto after = free_by_offset_.find(end); after != free_by_offset_.end()) {
    end += after->second;
    remove_free_block(after->first, after->second);
  }
  if (const auto next = free_by_offset_.lower_bound(begin); next != free_by_offset_.begin()) {
    const auto [offset, size] = *std::prev(next);
    if (offset + size == begin) {
      begin = offset;
      remove_free_block(offset, size);
    }
  }
  add_free_block(begin, end - begin);
}

void Arena::release_free_pages() {
  for (const auto& [offset, size] : free_by_offset_) {
    const int64_t first = divide_rounding_up(offset, kPage);
    const int64_t end = std::min<int64_t>((offset + size) / kPage, std::ssize(page_is_resident_));
    if (first >= end) continue;
    const int64_t resident = end - first - count_absent_pages(first * kPage, (end - first) * kPage);
    if (resident == 0) continue;
    madvise(base_ + first * kPage, (end - first) * kPage, MADV_DONTNEED);
    std::fill(page_is_resident_.begin() + first, page_is_resident_.begin() + end, 0);
    resident_pages_ -= resident;
  }
}

void Arena::release_cache() {
  const std::scoped_lock lock(mutex_);
  release_free_pages();
}

MemoryStats Arena::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void Arena::reset_peak() {
  const std::scoped_lock lock(mutex_);
  stats_.peak_bytes = stats_.live_bytes;
}

int64_t Arena::resident_bytes() const {
  const std::scoped_lock lock(mutex_);
  return resident_pages_ * kPage;
}

int64_t Arena::default_limit() const {
  return std::min(capacity_, less_system_reserve(available_system_memory() + resident_bytes()));
}

}  // namespace nmt
