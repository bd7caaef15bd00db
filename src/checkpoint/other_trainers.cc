#include "checkpoint/other_trainers.h"

#include <array>
#include <regex>

#include "base/error.h"
#include "base/json.h"
#include "base/shell_quote.h"

namespace nmt {
namespace {

// The trainer that gives its checkpoints such names, or null.
const char* trainer_behind(const std::string& name) {
  static const std::array<std::pair<std::regex, const char*>, 7> kPatterns = {{
      {std::regex(R"(.*ckpt-\d+\.(index|data-\d+-of-\d+))"), "TensorFlow"},
      {std::regex(R"(.*_step_\d+\.pt)"), "OpenNMT-py"},
      {std::regex(R"(step_\d+)"), "Eole"},
      {std::regex(R"(model(\..*)?\.npz)"), "Marian"},
      {std::regex(R"(checkpoint(_last|_best|[_\d]+)\.pt)"), "fairseq"},
      {std::regex(R"(checkpoint-\d+)"), "Hugging Face"},
      {std::regex(R"(params\.(\d+|best))"), "Sockeye"},
  }};
  for (const auto& [pattern, trainer] : kPatterns) {
    if (std::regex_match(name, pattern)) return trainer;
  }
  return nullptr;
}

std::string how_to_import_opennmt_tf(const Path& model_dir) {
  return fmt::format(
      " To bring an OpenNMT-tf model over:\n"
      "onmt-main --config YOUR.yml --model_dir {} --auto_config export --output_dir exported --format ctranslate2\n"
      "nmt-train import --input_dir exported --output_dir imported",
      shell_quote(model_dir.string()));
}

}  // namespace

bool is_hugging_face_folder(const Path& folder) {
  std::error_code missing;
  return is_regular_file(folder / "config.json", missing) && !exists(folder / "model.bin", missing) &&
         parse_json(read_file(folder / "config.json", kMaxSettingsBytes)).contains("model_type");
}

bool is_adapter_folder(const Path& folder) {
  std::error_code missing;
  return is_regular_file(folder / "adapter_config.json", missing);
}

void refuse_other_trainers_files(const Path& model_dir) {
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(model_dir, missing)) {
    if (const char* trainer = trainer_behind(entry.path().filename().string()))
      refuse_checkpoints_of(trainer, model_dir, entry.path());
  }
}

void refuse_checkpoints_of(std::string_view trainer, const Path& model_dir, const Path& example) {
  throw UserError("'{}' holds {} checkpoints, such as '{}', which nmt-train can't read. Choose another model_dir.{}",
                  model_dir.string(), trainer, example.filename().string(),
                  trainer == "TensorFlow" ? how_to_import_opennmt_tf(model_dir) : "");
}

}  // namespace nmt
