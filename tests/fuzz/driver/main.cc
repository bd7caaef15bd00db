// libFuzzer's entry points. NMT_FUZZ_TARGET names the target, and NMT_FUZZ_FOLDER its scratch folder, whose inputs/
// gets the examples.
#include <cstdlib>

#include "fuzz/targets.h"

namespace {

const nmt::fuzz::Target* target = nullptr;
nmt::Path files;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("NMT_FUZZ_TARGET");
  const char* folder = std::getenv("NMT_FUZZ_FOLDER");
  if (name == nullptr || folder == nullptr) throw std::invalid_argument("run this through scripts/fuzz.sh");
  target = &nmt::fuzz::targets().at(name);
  files = nmt::Path(folder) / "files";
  const nmt::Path inputs = nmt::Path(folder) / "inputs";
  nmt::make_directories(files);
  nmt::make_directories(inputs);
  int number = 0;
  for (const std::string& example : target->examples(files))
    nmt::write_file(inputs / std::to_string(++number), example);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  target->run({bytes, size}, files);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
