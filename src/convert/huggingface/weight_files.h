#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/json.h"
#include "base/zip_file.h"
#include "convert/huggingface/pickle.h"

namespace nmt::hf {

// In the order in which transformers looks for them.
inline constexpr std::array kWeightFileNames = {"model.safetensors", "model.safetensors.index.json",
                                                "pytorch_model.bin", "pytorch_model.bin.index.json"};

// The files that an index names. Refuses a name that isn't that of a file beside it.
std::set<std::string> shards_of(const Path& index);

// A model's tensors, in safetensors or in either of torch.save's containers, in one file or in shards.
class WeightFiles {
 public:
  explicit WeightFiles(const Path& folder);
  static WeightFiles of_file(const Path& file);

  std::vector<std::string> names() const;
  bool has(const std::string& name) const { return tensors_.contains(name); }
  const std::vector<int64_t>& shape(const std::string& name) const { return tensors_.at(name).view.shape; }

  // In float32 and in row-major order.
  std::vector<float> read(const std::string& name) const;

  bool are_equal(const std::string& first, const std::string& second) const;  // With only one of them in memory.

  // For tied tables, and for what an adapter brings.
  void replace(const std::string& name, const WeightFiles& other, const std::string& other_name) {
    tensors_[name] = other.tensors_.at(other_name);
  }
  void replace_rows(const std::string& name, std::vector<int64_t> rows, std::vector<float> values);

 private:
  WeightFiles() = default;

  struct Stored {
    PickledTensor view;
    Path file;
    int64_t first_byte = 0;          // Of its storage, outside an archive.
    std::shared_ptr<ZipReader> zip;  // Then view.storage is the entry's name.
    std::vector<int64_t> replaced_rows;
    std::vector<float> replacements;
    // The names that stand for one tensor share it.
    std::shared_ptr<std::optional<uint64_t>> hash = std::make_shared<std::optional<uint64_t>>();
  };

  uint64_t hash_of(const std::string& name) const;
  void add_file(const Path& file);
  void add_safetensors(const Path& file);
  void add_zip(const Path& file);
  void add_legacy(const Path& file);
  void add(const std::string& name, Stored stored, int64_t storage_bytes);

  std::map<std::string, Stored> tensors_;
  size_t listed_ = 0;  // With the empty ones, which are not kept.
};

}  // namespace nmt::hf
