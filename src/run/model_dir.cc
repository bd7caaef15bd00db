#include "run/model_dir.h"

#include <algorithm>
#include <regex>

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "checkpoint/other_trainers.h"
#include "checkpoint/store.h"
#include "config/model_file.h"
#include "data/cache_builder.h"

namespace nmt {
namespace {

constexpr const char* kEarlierFolder = "earlier";

// Of a checkpoint, an export or a model_dir.
bool is_file_of_model(const Path& file) {
  static const std::regex kInModel(
      R"(.*\.(safetensors|model|spm|argosmodel)|(state|storage|tokenizer|usage|config|adapter_config|export|metadata)\.json|model\.(bin|yml)|)"
      R"((shared|source|target)_vocabulary\.(json|txt)|sentence_splitter\.zip|vmap\.txt)");
  static const std::regex kInRun(
      R"((sentencepiece|source|target)\.model(\.origin)?|config(-in-force(-\d+)?)?\.yml|metrics\.jsonl|\.lock|frozen-.*\.safetensors)");
  const Path folder = file.parent_path();
  const std::string name = file.filename().string();
  const bool describes_opennmt_tf = name == "checkpoint" || name == kModelDescriptionFile;
  if (!find_opennmt_tf_checkpoint(describes_opennmt_tf ? folder : file).empty()) return true;
  if (!kind_of_model_folder(folder).empty()) return std::regex_match(name, kInModel);
  std::error_code missing;
  if (folder.filename() == kCacheFolder) return exists(folder.parent_path() / kLockFile, missing);
  return exists(folder / kLockFile, missing) && std::regex_match(name, kInRun);
}

bool is_among(const Path& file, std::span<const Path> others) {
  return std::ranges::any_of(
      others, [&](const Path& other) { return is_same_file(other == "-" ? "/dev/stdin" : other, file); });
}

}  // namespace

void refuse_overwriting(std::string_view option, const Path& output, std::span<const Path> inputs) {
  const Path file = output == "-" ? "/dev/stdout" : output;
  std::error_code missing;
  if (exists(file, missing) && !is_regular_file(file, missing)) return;
  const Path real = weakly_canonical(absolute(file), missing);
  const std::string_view writer = output == "-" ? "standard output" : option;
  const std::string name = (output == "-" ? real : output).string();
  if (is_among(file, inputs)) throw UserError("{} would overwrite the input '{}'. Choose another name.", writer, name);
  if (is_file_of_model(real))
    throw UserError("{} would overwrite '{}', a file of a model. Choose another name.", writer, name);
}

void require_folder_for_training(const Path& model_dir) {
  refuse_foreign_checkpoints(model_dir);
  std::error_code missing;
  const bool has_run = !checkpoint_steps(model_dir).empty();
  if (const std::string kind = kind_of_model_folder(model_dir); !kind.empty() && !has_run) {
    throw UserError(
        "model_dir '{}' is {}, and training would write over its files. To train from it, choose a new model_dir and "
        "give --checkpoint_path {}",
        model_dir.string(), kind, shell_quote(model_dir.string()));
  }
  if (has_run || exists(model_dir / kLockFile, missing)) return;
  for (const char* name : {kMetricsFile, "report.html", kCacheFolder}) {
    if (!is_symlink(model_dir / name, missing) && exists(model_dir / name, missing)) {
      throw UserError(
          "'{}' holds no run, but it has a {} that training would replace. Move that away, or choose another "
          "model_dir.",
          model_dir.string(), name);
    }
  }
}

std::unique_ptr<File> lock_model_dir(const Path& model_dir) {
  make_directories(model_dir);
  auto lock = std::make_unique<File>(model_dir / kLockFile, File::Mode::kAppend);
  if (!lock->try_lock())
    throw UserError("another nmt-train is training in '{}'. Stop it, or choose another model_dir.", model_dir.string());
  return lock;
}

void set_aside(const Path& folder, const Path& path) {
  const Path place = folder / kEarlierFolder / path.lexically_relative(folder);
  Path aside = place;
  for (int number = 2; exists(symlink_status(aside)); ++number) aside = fmt::format("{}-{}", place.string(), number);
  make_directories(aside.parent_path());
  rename_durably(path, aside);
  log::warning_once(
      fmt::format("results of checkpoints that this run doesn't have were moved to '{}'. You may delete them.",
                  (folder / kEarlierFolder).string()));
}

void set_aside_results_after(const Path& model_dir, int64_t step) {
  const auto move_later = [&](const char* folder, const char* pattern,
                              const std::function<bool(const Path&)>& is_ours) {
    std::error_code missing;
    const std::regex name_and_step(pattern);
    for (const Path& path : std::vector<Path>(std::filesystem::directory_iterator(model_dir / folder, missing), {})) {
      std::smatch parts;
      const std::string name = path.filename().string();
      if (std::regex_match(name, parts, name_and_step) && std::stoll(parts[1]) > step && is_ours(path))
        set_aside(model_dir, path);
    }
  };
  move_later("export", R"((\d{1,15}))", is_whole_export);
  move_later("avg", R"(ckpt-(\d{1,15}))", [](const Path& path) { return !kind_of_model_folder(path).empty(); });
  move_later("eval", R"(predictions\..+\.(\d{1,15}))", [](const Path& path) { return is_regular_file(path); });
}

}  // namespace nmt
