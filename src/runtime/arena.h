#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "runtime/memory_pool.h"

namespace nmt {

// The CPU's tensor memory: one reserved address range, whose blocks split and merge.
//
// Freed pages stay resident, to save page faults. When an allocation would take the resident pages past the limit,
// the free ones are released first, which counts as a retry. An allocation fails only when the live bytes would pass
// the limit, so fragmentation and history never decide that.
class Arena final : public MemoryPool {
 public:
  Arena();
  ~Arena() override;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  // Aligned to 64 bytes. Null when out of memory.
  void* allocate(int64_t bytes);
  void free(void* block);
  bool owns(const void* block) const { return block >= base_ && block < base_ + capacity_; }

  MemoryStats stats() const override;
  void reset_peak() override;
  void release_cache() override;
  int64_t default_limit() const override;
  int64_t limit() const override { return limit_; }
  void set_limit(int64_t bytes) override { limit_ = bytes; }

  int64_t resident_bytes() const;

  // For tests: asked before each allocation, which fails if it returns true.
  void set_failure_hook(std::function<bool()> hook) { failure_hook_ = std::move(hook); }

 private:
  void add_free_block(int64_t offset, int64_t size);
  void remove_free_block(int64_t offset, int64_t size);
  int64_t count_absent_pages(int64_t offset, int64_t size) const;
  void release_free_pages();

  mutable std::mutex mutex_;
  void* mapping_ = nullptr;
  char* base_ = nullptr;
  int64_t capacity_ = 0;
  int64_t limit_ = 0;
  MemoryStats stats_;
  std::map<int64_t, int64_t> free_by_offset_;
  std::set<std::pair<int64_t, int64_t>> free_by_size_;
  std::unordered_map<int64_t, int64_t> live_sizes_;
  std::vector<uint8_t> page_is_resident_;  // Grows with the highest address used.
  int64_t resident_pages_ = 0;
  std::function<bool()> failure_hook_;
};

// The arena behind every CPU tensor. The first call installs it as LibTorch's allocator, for good.
Arena& cpu_arena();

}  // namespace nmt
