#include "convert/huggingface/hub.h"

#include <algorithm>

#include "base/log.h"
#include "checkpoint/other_trainers.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/hub_repository.h"
#include "convert/huggingface/peft_config.h"
#include "convert/huggingface/tokenizer_files.h"
#include "convert/huggingface/weight_files.h"

namespace nmt::hf {
namespace {

// Besides config.json and the weights. A model has only some of them.
constexpr std::array kSmallFiles = {"generation_config.json",
                                    "tokenizer_config.json",
                                    "special_tokens_map.json",
                                    "added_tokens.json",
                                    "tokenizer.json",
                                    "vocab.json",
                                    "target_vocab.json",
                                    "source.spm",
                                    "target.spm",
                                    "spiece.model",
                                    "sentencepiece.bpe.model",
                                    "README.md"};

// A repository may hold both.
enum class Wanted : uint8_t { kAdapterOrModel, kModel };

bool takes_adapter(const Path& folder, Wanted wanted) { return wanted != Wanted::kModel && is_adapter_folder(folder); }

// huggingface_hub leaves a folder with only those files that someone has asked for.
bool is_whole_snapshot(const Path& folder, Wanted wanted) {
  const auto has = [&](const std::string& file) { return exists(folder / file); };
  if (folder.empty()) return false;
  if (takes_adapter(folder, wanted)) return std::ranges::any_of(kAdapterFileNames, has);
  const auto* weights = std::ranges::find_if(kWeightFileNames, has);
  return has("config.json") && weights != kWeightFileNames.end() &&
         (Path(*weights).extension() != ".json" || std::ranges::all_of(shards_of(folder / *weights), has));
}

// One that is there already, or else the first that the repository has.
void fetch_weights(const HubRepository& repository, const Path& folder, std::span<const char* const> names) {
  auto weights = std::ranges::find_if(names, [&](const char* file) { return exists(folder / file); });
  if (weights == names.end())
    weights = std::ranges::find_if(names, [&](const char* file) { return repository.fetch(file); });
  if (weights == names.end() || Path(*weights).extension() != ".json") return;
  for (const std::string& shard : shards_of(folder / *weights)) repository.fetch(shard);
}

// What can't be imported is refused before anything large is fetched.
Path download(HubRepository& repository, Wanted wanted) {
  const Path folder = repository.resolve({"config.json", kAdapterConfigFile});
  const bool has_config = repository.fetch("config.json");
  if (has_config) family_of(read_json_object(folder / "config.json").value("model_type", ""));
  const bool is_adapter = wanted != Wanted::kModel && repository.fetch(kAdapterConfigFile);
  if (is_adapter) const PeftConfig checked(folder);
  for (const char* file : kSmallFiles) repository.fetch(file);
  if (is_adapter) fetch_weights(repository, folder, kAdapterFileNames);
  if (!is_adapter) fetch_weights(repository, folder, kWeightFileNames);
  repository.remember();
  return folder;
}

Path fetch_snapshot(const std::string& name, const std::string& revision, Wanted wanted) {
  const HubSettings settings;
  HubRepository repository(settings, name, revision.empty() ? kMainBranch : revision);
  Path cached = repository.cached_snapshot();
  const bool is_cached = is_whole_snapshot(cached, wanted);
  if (!settings.offline_variable.empty()) {
    if (is_cached) return cached;
    throw UserError("'{}' is not in Hugging Face's cache, and {} forbids downloading it. Unset that.", name,
                    settings.offline_variable);
  }
  if (!is_cached) return download(repository, wanted);
  repository.give_up_at_once();
  try {
    return download(repository, wanted);
  } catch (const Unreachable& error) {
    log::warning("{} The copy in the cache is used.", error.what());
  } catch (const Withheld& error) {
    log::warning("{} The copy in the cache is used.", error.what());
  }
  return cached;
}

ModelSource model_at(const Path& folder, const std::string& name, const std::string& revision) {
  return {.folder = folder, .name = name, .is_other_revision = !revision.empty() && revision != kMainBranch};
}

}  // namespace

ModelSource fetch_model(const std::string& name, const std::string& revision) {
  const Path folder = fetch_snapshot(name, revision, Wanted::kAdapterOrModel);
  if (!is_adapter_folder(folder)) return model_at(folder, name, revision);
  const PeftConfig config(folder);
  const bool names_base = is_repository_name(config.base_name()) && config.base_name() != name;
  if (!names_base && !is_hugging_face_folder(folder)) refuse_adapter_alone(folder, "");
  const std::string base = names_base ? config.base_name() : name;
  const std::string base_revision = names_base ? config.base_revision() : revision;
  log::info("'{}' is an adapter, and its model is '{}'.", name, base);
  ModelSource source = model_at(fetch_snapshot(base, base_revision, Wanted::kModel), base, base_revision);
  source.adapter = folder;
  return source;
}

}  // namespace nmt::hf
