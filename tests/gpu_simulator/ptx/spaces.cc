#include "ptx/spaces.h"

#include <algorithm>
#include <cstring>

namespace ptx {
namespace {

Region region_of(uint64_t start, std::vector<char>& bytes) { return {start, bytes.size(), bytes.data()}; }

std::string describe(uint64_t address) {
  const uint32_t offset = static_cast<uint32_t>(address);
  if (is_in_window(address, Space::kShared)) return formatted("shared address 0x%x", offset);
  if (is_in_window(address, Space::kLocal)) return formatted("local address 0x%x", offset);
  if (is_in_window(address, Space::kParameter)) return formatted("parameter address 0x%x", offset);
  return formatted("global address 0x%lx", address);
}

}  // namespace

Spaces::Spaces(const Program& program, const Launch& launch, GlobalMemory& global)
    : global_(global),
      frame_bytes_(program.local_bytes),
      parameters_(program.parameter_bytes),
      static_shared_(program.shared_bytes),
      dynamic_shared_(launch.dynamic_shared_bytes),
      local_(frame_bytes_ * launch.block.x * launch.block.y * launch.block.z) {
  if (launch.checks_shared_races) shared_races_.emplace(static_shared_.size() + dynamic_shared_.size());
  for (size_t i = 0; i < program.parameters.size(); ++i)
    std::memcpy(&parameters_[program.parameters[i].offset], launch.arguments[i], program.parameters[i].bytes);
}

void Spaces::start_block() {
  for (auto* bytes : {&static_shared_, &dynamic_shared_, &local_}) std::fill(bytes->begin(), bytes->end(), kPoison);
  pass_barrier();
}

void Spaces::pass_barrier() {
  if (shared_races_) shared_races_->pass_barrier();
}

void Spaces::find(Space space, uint64_t address, size_t bytes, int thread) {
  last_ = region_at(space, address);
  last_space_ = space;
  const bool is_live = last_.holds(address, bytes);
  if (is_live && address % bytes == 0) return;
  throw Fault{is_live ? Fault::Kind::kMisaligned : Fault::Kind::kIllegalAddress,
              formatted("thread %d accesses %zu bytes at %s, which is %s", thread, bytes, describe(address).c_str(),
                        is_live ? "misaligned" : "out of bounds")};
}

Region Spaces::region_at(Space space, uint64_t address) {
  if (space != Space::kGlobal) {
    if (is_in_window(address, Space::kParameter)) return region_of(kParameterStart, parameters_);
    if (is_in_window(address, Space::kLocal)) return {kLocalStart, frame_bytes_, local_.data(), frame_bytes_};
    if (is_in_window(address, Space::kShared)) {
      return address < kDynamicSharedStart ? region_of(kStaticSharedStart, static_shared_)
                                           : region_of(kDynamicSharedStart, dynamic_shared_);
    }
  }
  if (!last_global_.holds(address, 1)) last_global_ = global_.region_at(address);
  return last_global_;
}

}  // namespace ptx
