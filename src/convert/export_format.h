#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nmt {

enum class ExportFormat : uint8_t {
  kCheckpoint,
  kCtranslate2,
  kFloat16,
  kInt8,
  kInt8Float16,
  kArgos,
  kHuggingFace,
  kPeft
};

inline const std::vector<std::string> kExportFormatNames = {
    "checkpoint",  "ctranslate2", "ctranslate2_float16", "ctranslate2_int8", "ctranslate2_int8_float16", "argos",
    "huggingface", "peft"};

}  // namespace nmt
