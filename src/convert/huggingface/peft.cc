#include "convert/huggingface/peft.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "checkpoint/other_trainers.h"
#include "convert/huggingface/export.h"
#include "convert/huggingface/token_tables.h"
#include "convert/huggingface/tokenizer_files.h"
#include "convert/model_card.h"
#include "text/pipeline_files.h"

namespace nmt::hf {
namespace {

constexpr std::string_view kKeyStart = "base_model.model.";
constexpr std::string_view kTokenRows = ".token_adapter.trainable_tokens_delta";

std::string key_of(const std::string& module, char factor) {
  return fmt::format("{}{}.lora_{}.weight", kKeyStart, module, factor);
}

char factor_of(const TensorSpec& tensor) { return tensor.name.ends_with(kLoraA) ? 'A' : 'B'; }

// Their modules, for each map that one of our A or B has rows for.
std::vector<std::string> modules_of(TensorSpec tensor, const ModelSpec& model, Family family) {
  tensor.name = beside(tensor.name, "weight");
  const std::vector<std::string> names = names_of(tensor, model, family);
  std::vector<std::string> modules;
  modules.reserve(tensor.adapted_blocks.size());
  for (const int64_t block : tensor.adapted_blocks)
    modules.push_back(names.at(block).substr(0, names[block].rfind('.')));
  return modules;
}

std::vector<TensorSpec> factors_of(const ModelSpec& model) {
  std::vector<TensorSpec> tensors = tensors_of(model, {});
  std::erase_if(tensors, [](const TensorSpec& tensor) { return tensor.adapted_blocks.empty(); });
  return tensors;
}

// Of the base model's tensor, without the names of PEFT's wrappers.
std::string unwrapped(const std::string& key) {
  if (!key.starts_with(kKeyStart)) refuse_adapter(fmt::format("it has the tensor '{}'", key.substr(0, 200)));
  std::string name = key.substr(kKeyStart.size());
  for (const char* wrapper : {".token_adapter.base_layer", ".base_layer", ".original_module", ".modules_to_save"})
    name = utf8::replace_all(name, wrapper, "");
  return name;
}

Path weights_file_in(const Path& folder) {
  const auto* found = std::ranges::find_if(kAdapterFileNames, [&](const char* name) { return exists(folder / name); });
  return folder / (found != kAdapterFileNames.end() ? *found : kAdapterFileNames.front());
}

}  // namespace

void write_adapter(const Checkpoint& checkpoint, const ModelUsage& usage, const Path& folder) {
  const ModelSpec model = read_model_spec(checkpoint);
  const Family family = family_of(model_type_for(model.without_lora(), usage.origin));
  const std::vector<TensorSpec> factors = factors_of(model);
  std::vector<ArrayInfo> arrays;
  std::set<std::string> endings;
  for (const TensorSpec& tensor : factors) {
    for (const std::string& module : modules_of(tensor, model, family)) {
      arrays.push_back({key_of(module, factor_of(tensor)), {tensor.shape[0] / tensor.hidden_blocks, tensor.shape[1]}});
      endings.insert(module.substr(module.rfind('.') + 1));
    }
  }
  SavedWeights weights({&checkpoint, 1}, SavedWeights::View::kAsStored);
  SafetensorsWriter writer(folder / kAdapterFileNames.front(), arrays, {{"format", "pt"}});
  for (const TensorSpec& tensor : factors) weights.append_to(writer, {tensor.name, tensor.shape});
  writer.finish();

  const Origin& origin = usage.origin;
  const Json base = !origin.is_unchanged ? Json(kBaseFolder) : origin.name.empty() ? Json() : Json(origin.name);
  const Json config = {{"peft_type", "LORA"},
                       {"task_type", "SEQ_2_SEQ_LM"},
                       {"r", model.lora.rank},
                       {"lora_alpha", model.lora.alpha},
                       {"lora_dropout", model.lora.dropout},
                       {"target_modules", endings},
                       {"base_model_name_or_path", base}};
  write_file(folder / kAdapterConfigFile, dump_json(config, 2) + "\n");
  const TextPipeline pipeline = read_pipeline(checkpoint.folder);
  const bool adds_language = ExportedTokenizer(pipeline, usage, model).adds_language();
  write_model_card(checkpoint, pipeline, usage, "peft",
                   example_for_transformers(pipeline, usage, adds_language,
                                            base.is_null() ? "FOLDER OF THE ORIGINAL MODEL" : base.get<std::string>()),
                   folder);
  if (!origin.is_unchanged) {
    make_directories(folder / kBaseFolder);
    write_folder(checkpoint, usage, folder / kBaseFolder, SavedWeights::View::kBase);
    log::info("Note: the adapter belongs to a model that isn't published, so that is exported too, into '{}'.",
              kBaseFolder);
  } else if (weights.stored_format(beside(factors.front().name, "weight")) != NumberFormat::kFloat32) {
    log::info(
        "Note: the adapter was trained on rounded weights, so on the original ones its scores differ a little. The "
        "format huggingface gives the very same.");
  }
}

PeftAdapter::PeftAdapter(const Path& folder)
    : folder_(folder), config_(folder), weights_(WeightFiles::of_file(weights_file_in(folder))) {}

Path PeftAdapter::find_base() const {
  const std::string name = config_.base_name();
  for (const Path& base : {folder_ / name, Path(name), folder_}) {
    if (!base.empty() && is_hugging_face_folder(base)) return base;
  }
  refuse_adapter_alone(folder_, name);
}

bool PeftAdapter::change(WeightFiles& base, Family family) const {
  Keys loaded, copies, rows;
  for (const std::string& key : weights_.names()) {
    if (key.find(".lora_") != std::string::npos) continue;
    const std::string name = unwrapped(key);
    if (name.ends_with(kTokenRows)) {
      rows[name.substr(0, name.size() - kTokenRows.size())] = key;
    } else {
      const bool is_copy = TableNames(family).has(name) && config_.trains_copy_of(name) &&
                           key.find(".original_module.") == std::string::npos;
      (is_copy ? copies : loaded)[name] = key;
    }
  }
  replace_tensors(base, family, loaded, copies);
  for (const auto& [module, key] : rows) {
    const Json ids = config_.token_ids_of(module);
    const std::vector<std::string> tables = tables_tied_to(module + ".weight", base, family);
    if (tables.empty() || !ids.is_array())
      refuse_adapter(fmt::format("it has rows for '{}' that no table takes", module.substr(0, 200)));
    for (const std::string& table : tables) base.replace_rows(table, ids, weights_.read(key));
  }
  return !loaded.empty() || !copies.empty() || !rows.empty();
}

// A tensor that PEFT loads into the model reaches all that are tied to it. A copy stands alone, unless it has grown,
// and so must give the others their new rows.
void PeftAdapter::replace_tensors(WeightFiles& base, Family family, const Keys& loaded, const Keys& copies) const {
  const WeightFiles before = base;
  for (const auto& [name, key] : loaded) {
    for (const std::string& table : tables_tied_to(name, before, family)) base.replace(table, weights_, key);
    base.replace(name, weights_, key);
  }
  for (const auto& [name, key] : copies) {
    for (const std::string& table : tables_tied_to(name, before, family)) {
      if (base.shape(table) != weights_.shape(key)) base.replace(table, weights_, key);
    }
    base.replace(name, weights_, key);
  }
}

LoraSpec PeftAdapter::spec_for(const ModelSpec& model, Family family) const {
  LoraSpec lora{.dropout = config_.dropout()};
  std::set<std::string> known;
  for (int number = 0; number <= static_cast<int>(LoraTarget::kFfnOutput); ++number) {
    ModelSpec with_one = model;
    with_one.lora = {.rank = 1, .targets = {static_cast<LoraTarget>(number)}};
    for (const TensorSpec& tensor : factors_of(with_one)) {
      for (const std::string& module : modules_of(tensor, model, family)) {
        const std::string a = key_of(module, 'A');
        const std::string b = key_of(module, 'B');
        if (!weights_.has(a) || !weights_.has(b) || weights_.shape(a).size() != 2) continue;
        const int64_t rank = weights_.shape(a)[0];
        const bool is_a = factor_of(tensor) == 'A';
        if (weights_.shape(is_a ? a : b) !=
            (is_a ? std::vector{rank, tensor.shape[1]} : std::vector{tensor.shape[0] / tensor.hidden_blocks, rank}))
          throw UserError("the adapter's '{}' doesn't fit this model. Import it with the model that it was trained on.",
                          module);
        known.insert({a, b});
        lora.targets.insert(static_cast<LoraTarget>(number));
        if (rank <= lora.rank) continue;
        lora.rank = rank;
        lora.alpha = config_.scale_of(module, rank) * static_cast<double>(rank);
      }
    }
  }
  for (const std::string& key : weights_.names()) {
    if (key.find(".lora_") != std::string::npos && !known.contains(key))
      refuse_adapter(fmt::format("'{}' is for no matrix in the layers of this model", key.substr(0, 200)));
  }
  if (known.empty()) refuse_adapter("it has no LoRA weights");
  if (lora.rank > 1024 || !(lora.alpha >= 1e-6 && lora.alpha <= 1e6))
    refuse_adapter("its rank is over 1,024, or its lora_alpha is out of range");
  return lora;
}

std::vector<float> PeftAdapter::read(const TensorSpec& tensor, const ModelSpec& model, Family family) const {
  std::vector<float> ours(tensor.size());
  int64_t start = 0;
  for (const std::string& module : modules_of(tensor, model, family)) {
    if (const std::string key = key_of(module, factor_of(tensor)); weights_.has(key)) {
      const std::vector<float> theirs = weights_.read(key);
      const int64_t width = weights_.shape(key)[1];
      const float factor =
          factor_of(tensor) == 'A' ? 1 : static_cast<float>(config_.scale_of(module, width)) / model.lora.scale();
      for (int64_t i = 0; i < std::ssize(theirs); ++i)
        ours[start + i / width * tensor.shape[1] + i % width] = factor * theirs[i];
    }
    start += tensor.size() / tensor.hidden_blocks;
  }
  return ours;
}

}  // namespace nmt::hf
