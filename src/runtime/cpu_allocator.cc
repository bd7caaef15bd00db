#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/Exception.h>

#include "runtime/arena.h"

namespace nmt {
namespace {

class ArenaAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    void* block = nullptr;
    if (bytes > 0) {
      block = cpu_arena().allocate(static_cast<int64_t>(bytes));
      TORCH_CHECK_WITH(OutOfMemoryError, block != nullptr, "out of tensor memory, asking for ", bytes, " bytes");
    }
    return {block, block, &release, c10::Device(c10::kCPU)};
  }

  // LibTorch's own oneDNN needs this, and a context equal to the data pointer.
  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  static void release(void* block) {
    if (cpu_arena().owns(block)) {
      cpu_arena().free(block);
    } else {
      c10::free_cpu(block);  // Raw memory from before the arena was installed.
    }
  }
};

}  // namespace

Arena& cpu_arena() {
  // Never destroyed: LibTorch frees tensors while the process exits.
  static Arena* const arena = [] {
    auto* created = new Arena;
    c10::SetCPUAllocator(new ArenaAllocator, /*priority=*/1);
    return created;
  }();
  return *arena;
}

}  // namespace nmt
