#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/files.h"

// What torch.save writes, read as data. Nothing in it is run, and a name that a state dictionary has no use for is
// refused.
namespace nmt::hf {

constexpr int64_t kMostPickleBytes = int64_t{16} << 20U;

// A view of a storage. All numbers count elements, and none is negative.
struct PickledTensor {
  std::string type;  // As safetensors names it.
  std::string storage;
  int64_t storage_size = 0;
  int64_t offset = 0;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

// Each removes one pickle from the start of `bytes`. `file` is for messages.
std::map<std::string, PickledTensor> take_state_dictionary(std::string_view& bytes, const Path& file);
std::vector<std::string> take_list_of_texts(std::string_view& bytes, const Path& file);
void skip_pickle(std::string_view& bytes, const Path& file);

}  // namespace nmt::hf
