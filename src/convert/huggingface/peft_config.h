#pragma once

#include <array>
#include <memory>

#include "base/json.h"

namespace nmt::hf {

constexpr const char* kAdapterConfigFile = "adapter_config.json";
inline constexpr std::array kAdapterFileNames = {"adapter_model.safetensors", "adapter_model.bin"};

[[noreturn]] void refuse_adapter(std::string_view reason);

// With the command that imports it together with its model, whose name may be empty.
[[noreturn]] void refuse_adapter_alone(const Path& folder, const std::string& base_name);

// An adapter_config.json. A module is named as in transformers, such as model.encoder.layers.0.fc1.
class PeftConfig {
 public:
  // Refuses, by key, whatever is set and is not known to leave it plain LoRA.
  explicit PeftConfig(const Path& folder);

  std::string base_name() const { return text("base_model_name_or_path"); }
  std::string base_revision() const { return text("revision"); }
  double dropout() const;

  double scale_of(const std::string& module, int64_t rank) const;

  // Whether PEFT trains a copy of this tensor, which is then tied to nothing.
  bool trains_copy_of(const std::string& tensor) const;

  // The ids of the tokens whose rows this module trains. No array if it has none.
  Json token_ids_of(const std::string& module) const;

 private:
  struct AlphaPattern;

  std::string text(const char* key) const;
  void read_alpha_patterns(const std::string& file);

  Json keys_;
  std::vector<std::shared_ptr<const AlphaPattern>> alpha_patterns_;  // In the file's order.
};

}  // namespace nmt::hf
