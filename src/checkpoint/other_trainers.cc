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

// As the folder's file `checkpoint` has it. That may hold a whole path, of another machine.
Path named_as_latest(const Path& folder) {
  constexpr std::string_view kStart = "model_checkpoint_path: \"";
  std::error_code missing;
  const std::string state =
      is_regular_file(folder / "checkpoint", missing) ? read_file(folder / "checkpoint", kMaxSettingsBytes) : "";
  if (!state.starts_with(kStart)) return {};
  return folder / Path(state.substr(kStart.size(), state.find('"', kStart.size()) - kStart.size())).filename();
}

// Empty unless the name is of such a checkpoint or of one of its files, and its index is there.
Path prefix_of(const Path& path) {
  static const std::regex kName(R"((ckpt-\d{1,15})(\.index|\.data-\d+-of-\d+)?)");
  const std::string name = path.filename().string();
  std::smatch parts;
  std::error_code missing;
  if (!std::regex_match(name, parts, kName)) return {};
  const Path prefix = (path.has_parent_path() ? path.parent_path() : ".") / parts[1].str();
  return is_regular_file(Path(prefix.string() + ".index"), missing) ? prefix : Path();
}

}  // namespace

int64_t step_of_opennmt_tf(const Path& prefix) {
  return std::stoll(prefix.string().substr(prefix.string().rfind('-') + 1));
}

Path find_opennmt_tf_checkpoint(const Path& path) {
  std::error_code missing;
  if (!is_directory(path, missing)) return prefix_of(path);
  Path newest;
  for (const auto& entry : std::filesystem::directory_iterator(path, missing)) {
    const Path prefix = prefix_of(entry.path());
    if (!prefix.empty() && (newest.empty() || step_of_opennmt_tf(prefix) > step_of_opennmt_tf(newest))) newest = prefix;
  }
  const Path named = newest.empty() ? Path() : prefix_of(named_as_latest(path));
  return named.empty() ? newest : named;
}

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
  if (!find_opennmt_tf_checkpoint(model_dir).empty()) {
    throw UserError(
        "'{}' holds checkpoints of OpenNMT-tf's, which this command can't take or write beside. Import the model "
        "first:\n"
        "nmt-train --config YOUR.yml --auto_config import --input_dir {} --output_dir imported",
        model_dir.string(), shell_quote(model_dir.string()));
  }
  throw UserError("'{}' holds {} checkpoints, such as '{}', which nmt-train can't read. Choose another model_dir.{}",
                  model_dir.string(), trainer, example.filename().string(),
                  example.filename().string().starts_with("model.ckpt-")
                      ? " OpenNMT-tf 2 can upgrade those of its first version."
                      : "");
}

}  // namespace nmt
