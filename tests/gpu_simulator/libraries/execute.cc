// Joins the PTX interpreter to the simulator's memory and errors.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <list>
#include <map>
#include <memory>
#include <sstream>
#include <unordered_set>
#include <utility>

#include "libraries/simulator.h"
#include "ptx/decoder.h"
#include "ptx/interpreter.h"

namespace simulator {
namespace {

class DeviceMemory final : public ptx::GlobalMemory {
 public:
  ptx::Region region_at(uint64_t address) override {
    const std::span<const char> range = reachable_range(reinterpret_cast<const void*>(address));
    return {reinterpret_cast<uint64_t>(range.data()), range.size(), bytes_of(range.data())};
  }

  ptx::Region allocate(size_t bytes) override {
    return region_at(reinterpret_cast<uint64_t>(allocate_uncharged(bytes)));
  }

  void touch(uint64_t address, bool writes) override {
    if (!record_access(reinterpret_cast<const void*>(address), 1, writes))
      throw ptx::Fault{ptx::Fault::Kind::kRace, "that race"};
    if (counts_traffic_) touched_.insert(address / ptx::kSectorBytes * 2 + (writes ? 1 : 0));
  }

  // What a launch must move to or from memory even with a perfect cache: each sector once if read, and once if written.
  void trace_traffic() {
    if (counts_traffic_) trace("bytes\t%zu", std::exchange(touched_, {}).size() * ptx::kSectorBytes);
  }

 private:
  bool counts_traffic_ = setting("GPU_SIM_COUNT_BYTES", 0) != 0;
  std::unordered_set<uint64_t> touched_;
};

class Executor {
 public:
  // The kernels of GPU_SIM_EXTRA_PTX's files replace those of the same names; of two, the earlier file's counts.
  Executor() {
    for (const std::string& path : split(text_setting("GPU_SIM_EXTRA_PTX"), ':')) {
      std::ostringstream text;
      if (!(text << std::ifstream(path).rdbuf())) ptx::unsupported("reading " + path);
      ptx::Module& module = extra_modules_.emplace_back(std::move(text).str(), memory_);
      for (const std::string_view name : module.kernels())
        replacements_.try_emplace(demangle(std::string(name).c_str()), &module, name);
    }
  }

  // Libraries' kernels keep their order, and their races: CUB's blocks wait for earlier ones, as a GPU allows.
  void run(const void* fat_binary, const char* name, ptx::Launch launch) {
    if (!kernels_.contains({fat_binary, name}))
      kernels_[{fat_binary, name}] = {decode(fat_binary, name), is_programs_own(fat_binary)};
    const auto& [program, is_own] = kernels_[{fat_binary, name}];
    launch.reverses_blocks = is_own && reverses_blocks_;
    launch.reverses_warps = reverses_warps_;
    launch.checks_shared_races = is_own;
    interpreter_.run(program, launch);
    memory_.trace_traffic();
  }

 private:
  ptx::Program decode(const void* fat_binary, const char* name) {
    const std::string plain_name = demangle(name);  // The mangled name of a file's own kernel has a hash of its path.
    if (const auto found = replacements_.find(plain_name); found != replacements_.end())
      return ptx::decode(*found->second.first, found->second.second);
    if (is_programs_own(fat_binary) && ptx_architecture(fat_binary) != capability())
      ptx::unsupported("the program has no PTX for compute capability " + std::to_string(capability()));
    auto& module = modules_[fat_binary];
    if (module == nullptr) module = std::make_unique<ptx::Module>(read_ptx(fat_binary), memory_);
    return ptx::decode(*module, name);
  }

  bool reverses_blocks_ = setting("GPU_SIM_REVERSE_BLOCKS", 0) != 0;
  bool reverses_warps_ = setting("GPU_SIM_REVERSE_WARPS", 0) != 0;
  DeviceMemory memory_;
  ptx::Interpreter interpreter_{memory_};
  std::list<ptx::Module> extra_modules_;
  std::map<std::string, std::pair<ptx::Module*, std::string_view>> replacements_;
  std::map<const void*, std::unique_ptr<ptx::Module>> modules_;
  std::map<std::pair<const void*, const char*>, std::pair<ptx::Program, bool>> kernels_;
};

cudaError_t error_of(ptx::Fault::Kind kind) {
  switch (kind) {
    case ptx::Fault::Kind::kIllegalAddress:
      return cudaErrorIllegalAddress;
    case ptx::Fault::Kind::kMisaligned:
      return cudaErrorMisalignedAddress;
    case ptx::Fault::Kind::kAssert:
      return cudaErrorAssert;
    default:
      return cudaErrorLaunchFailure;
  }
}

}  // namespace

cudaError_t execute(const void* fat_binary, const char* mangled_name, dim3 grid, dim3 block, size_t shared,
                    void** arguments) {
  try {
    the<Executor>().run(fat_binary, mangled_name,
                        {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared, arguments});
    return cudaSuccess;
  } catch (const ptx::Fault& fault) {
    const bool is_unsupported = fault.kind == ptx::Fault::Kind::kUnsupported;
    complain("%s%s\n  of %.400s", is_unsupported ? "not implemented: " : "", fault.message.c_str(),
             demangle(mangled_name).c_str());
    if (is_unsupported)
      std::abort();  // Given an error, the program might fall back on something else and seem to pass.
    return fail(error_of(fault.kind));
  }
}

}  // namespace simulator
