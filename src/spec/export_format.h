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

inline const std::string& name_of_format(ExportFormat format) {
  return kExportFormatNames.at(static_cast<size_t>(format));
}

inline bool is_for_transformers(ExportFormat format) {
  return format == ExportFormat::kHuggingFace || format == ExportFormat::kPeft;
}

// Whether what runs it puts numbered tokens in place of tags, and takes them out again.
inline bool restores_placeholders(ExportFormat format) {
  return format != ExportFormat::kArgos && !is_for_transformers(format);
}

}  // namespace nmt
