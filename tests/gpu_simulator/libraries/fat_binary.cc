// Reads the fat binary that holds a kernel: picks the machine code that the GPU would run, and takes the kernel's
// registers, launch bounds, static shared memory and parameters from it. The layouts are undocumented; they were
// checked against cuobjdump -res-usage.
#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/auxv.h>
#include <zstd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>

#include "libraries/simulator.h"

namespace simulator {
namespace {

template <typename T>
T field(const char* at, size_t offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), at + offset, sizeof value);
  return value;
}

struct Entry {
  const char* header;
  bool is_ptx() const { return field<uint16_t>(header, 0) == 1; }
  int architecture() const { return field<uint32_t>(header, 28); }
  const char* payload() const { return header + field<uint32_t>(header, 4); }
  size_t size() const { return field<uint64_t>(header, 8); }

  std::string contents() const {
    if (field<uint32_t>(payload(), 0) != ZSTD_MAGICNUMBER) return {payload(), size()};
    std::string bytes(field<uint64_t>(header, 56), '\0');
    ZSTD_decompress(bytes.data(), bytes.size(), payload(), field<uint32_t>(header, 16));
    return bytes;
  }
};

std::vector<Entry> entries_of(const void* wrapper) {
  const char* start = field<const char*>(static_cast<const char*>(wrapper), 8);
  const char* at = start + field<uint16_t>(start, 6);
  std::vector<Entry> entries;
  for (const char* end = at + field<uint64_t>(start, 8); at < end;
       at = entries.back().payload() + entries.back().size())
    entries.push_back({at});
  return entries;
}

using Images = std::map<std::string, KernelImage>;

// Calls visit(attribute, data) for each sized record of a .nv.info section.
template <typename Visit>
void each_attribute(const char* at, size_t size, const Visit& visit) {
  constexpr char kSized = 4;
  for (const char* end = at + size; at < end; at += 4 + (at[0] == kSized ? field<uint16_t>(at, 2) : 0)) {
    if (at[0] == kSized) visit(at[1], at + 4);
  }
}

Images parse_cubin(const std::string& bytes, int architecture) {
  constexpr char kMostThreads = 0x05, kStack = 0x12, kParameter = 0x17, kRegisters = 0x2f;
  const char* file = bytes.data();
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(file);
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(file + header->e_shoff);
  Images images;
  for (int i = 0; i < header->e_shnum; ++i) {
    const Elf64_Shdr& section = sections[i];
    const std::string name = file + sections[header->e_shstrndx].sh_offset + section.sh_name;
    if (name.starts_with(".text.")) {
      images[name.substr(6)].architecture = architecture;
      images[name.substr(6)].code_bytes = section.sh_size;
    } else if (name.starts_with(".nv.shared.")) {  // From sm_90 on this counts the kibibyte that the system keeps.
      images[name.substr(11)].static_shared =
          section.sh_size - (architecture >= 90 && section.sh_size >= 1024 ? 1024 : 0);
    } else if (name.starts_with(".nv.info.")) {
      KernelImage& image = images[name.substr(9)];
      each_attribute(file + section.sh_offset, section.sh_size, [&](char attribute, const char* data) {
        if (attribute == kMostThreads)
          image.most_threads = field<int>(data, 0) * field<int>(data, 4) * field<int>(data, 8);
        if (attribute != kParameter) return;
        const size_t ordinal = field<uint16_t>(data, 4);
        if (image.parameter_sizes.size() <= ordinal) image.parameter_sizes.resize(ordinal + 1);
        image.parameter_sizes[ordinal] = field<uint32_t>(data, 8) >> 18;
      });
    } else if (name == ".nv.info") {
      const Elf64_Shdr& table = sections[section.sh_link];
      each_attribute(file + section.sh_offset, section.sh_size, [&](char attribute, const char* data) {
        if (attribute != kRegisters && attribute != kStack) return;
        const auto symbol = field<Elf64_Sym>(file + table.sh_offset, field<uint32_t>(data, 0) * sizeof(Elf64_Sym));
        KernelImage& image = images[file + sections[table.sh_link].sh_offset + symbol.st_name];
        if (attribute == kRegisters) image.registers = field<int>(data, 4);
        if (attribute == kStack) image.stack = field<uint32_t>(data, 4);
      });
    }
  }
  return images;
}

// Machine code runs on its own major version, from its own minor version up. Compiling PTX is not modelled.
Images load(const void* wrapper) {
  Entry best{};
  for (const Entry& entry : entries_of(wrapper)) {
    const int architecture = entry.architecture();
    if (entry.is_ptx() || architecture / 10 != gpu().major || architecture > capability()) continue;
    if (best.header == nullptr || architecture > best.architecture()) best = entry;
  }
  return best.header == nullptr ? Images{} : parse_cubin(best.contents(), best.architecture());
}

// The newest PTX that the GPU could compile. Failing that, the oldest, though a real driver would refuse it.
std::optional<Entry> best_ptx(const void* wrapper) {
  const auto distance = [](const Entry& entry) {
    return entry.architecture() <= capability() ? capability() - entry.architecture() : 1000 + entry.architecture();
  };
  std::optional<Entry> best;
  for (const Entry& entry : entries_of(wrapper)) {
    if (entry.is_ptx() && (!best || distance(entry) < distance(*best))) best = entry;
  }
  return best;
}

}  // namespace

KernelImage read_image(const void* fat_binary, const std::string& mangled_name) {
  auto& modules = the<std::map<const void*, Images>>();
  if (!modules.contains(fat_binary)) modules[fat_binary] = load(fat_binary);
  return modules[fat_binary][mangled_name];
}

bool is_programs_own(const void* fat_binary) {
  Dl_info owner{}, program{};
  dladdr(fat_binary, &owner);
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program);
  return owner.dli_fbase == program.dli_fbase;
}

int ptx_architecture(const void* fat_binary) {
  const std::optional<Entry> entry = best_ptx(fat_binary);
  return entry ? entry->architecture() : 0;
}

std::string read_ptx(const void* fat_binary) {
  const std::optional<Entry> entry = best_ptx(fat_binary);
  return entry ? entry->contents() : "";
}

// Returns the file's name, which depends on the contents, so runs can share a folder.
std::string dump_ptx(const void* fat_binary, const std::string& folder) {
  const std::optional<Entry> entry = best_ptx(fat_binary);
  if (!entry) return "";
  const std::string name = std::to_string(std::hash<std::string_view>()({entry->payload(), entry->size()})) + ".ptx";
  if (FILE* file = std::fopen((folder + "/" + name).c_str(), "wx")) {
    std::fputs(entry->contents().c_str(), file);
    std::fclose(file);
  }
  return name;
}

std::string demangle(const char* name) {
  char* demangled = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
  const std::string result = demangled != nullptr ? demangled : name;
  std::free(demangled);
  return result;
}

}  // namespace simulator
