#include "convert/huggingface/peft.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "base/utf8.h"
#include "checkpoint/codec_files.h"
#include "checkpoint/other_trainers.h"
#include "convert/huggingface/export.h"
#include "convert/huggingface/tokenizer_files.h"
#include "convert/model_card.h"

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

template <typename... Arguments>
[[noreturn]] void refuse_adapter(fmt::format_string<Arguments...> reason, Arguments&&... arguments) {
  throw UserError("this adapter can't be imported: {}. Merge it with PEFT's merge_and_unload(), and import the result.",
                  fmt::format(reason, std::forward<Arguments>(arguments)...));
}

Json checked_config(const Path& folder) {
  Json config = read_json_object(folder / "adapter_config.json");
  if (config["peft_type"] != "LORA")
    refuse_adapter("its peft_type is {}, not LORA", config["peft_type"].dump().substr(0, 40));
  for (const char* key : {"use_dora", "lora_bias", "fan_in_fan_out", "layer_replication", "target_parameters",
                          "use_qalora", "alora_invocation_tokens"}) {
    if (config[key] != false && !config[key].empty()) refuse_adapter("it sets {}", key);
  }
  if (!config["bias"].is_null() && config["bias"] != "none") refuse_adapter("its bias is not none");
  const Json& start = config["init_lora_weights"];
  if (start.is_string() && start != "gaussian" && start != "eva" && start != "orthogonal")
    refuse_adapter("its init_lora_weights, {}, changed the base weights", start.dump().substr(0, 40));
  return config;
}

// Those of a model's tables that hold the same values as the one of this name.
std::vector<std::string> tied_to(const std::string& name, const WeightFiles& base, Family family) {
  const TableNames tables(family);
  std::vector<std::string> stored = {tables.shared, tables.source, tables.target, tables.output};
  if (std::ranges::count(stored, name) == 0) return {};
  std::erase_if(stored, [&](const std::string& each) { return !base.has(each); });
  if (stored.empty()) return {};
  const uint64_t wanted = base.hash_of(base.has(name) ? name : stored.front());
  std::erase_if(stored, [&](const std::string& each) { return base.hash_of(each) != wanted; });
  return stored;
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
  SafetensorsWriter writer(folder / "adapter_model.safetensors", arrays, {{"format", "pt"}});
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
  write_file(folder / "adapter_config.json", config.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  const TextCodec codec = read_codec(checkpoint.folder);
  const bool adds_language = ExportedTokenizer(codec, usage, model).adds_language();
  write_model_card(checkpoint, codec, usage, "peft",
                   example_for_transformers(codec, usage, adds_language,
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
    : folder_(folder),
      config_(checked_config(folder)),
      weights_(WeightFiles::of_file(
          folder / (exists(folder / "adapter_model.bin") && !exists(folder / "adapter_model.safetensors")
                        ? "adapter_model.bin"
                        : "adapter_model.safetensors"))) {}

Path PeftAdapter::find_base() const {
  const Json named = config_.value("base_model_name_or_path", Json());
  const std::string name = named.is_string() ? named.get<std::string>().substr(0, 1000) : "";
  for (const Path& base : {folder_ / name, Path(name), folder_}) {
    if (!base.empty() && is_hugging_face_folder(base)) return base;
  }
  const bool is_on_hub =
      !name.empty() && !name.starts_with('/') && !name.starts_with('.') && std::ranges::count(name, '/') <= 1;
  throw UserError(
      "'{}' is an adapter, so its model is needed too:\nnmt-train import {} --adapter {} --output_dir imported",
      folder_.string(), is_on_hub ? "--hub " + shell_quote(name) : "--input_dir MODEL", shell_quote(folder_.string()));
}

bool PeftAdapter::change(WeightFiles& base, Family family) const {
  bool has_changed = false;
  for (const bool takes_rows : {false, true}) {
    for (const std::string& key : weights_.names()) {
      if (key.find(".lora_") != std::string::npos || key.ends_with(kTokenRows) != takes_rows) continue;
      if (!key.starts_with(kKeyStart)) refuse_adapter("it has the tensor '{}'", key.substr(0, 200));
      has_changed = true;
      std::string name = key.substr(kKeyStart.size());
      for (const char* wrapper : {".token_adapter.base_layer", ".base_layer"})
        name = utf8::replace_all(name, wrapper, "");
      if (!takes_rows) {
        // A table that has grown is still tied. One that was only trained may not be.
        for (const std::string& other : tied_to(name, base, family)) {
          if (base.shape(other) != weights_.shape(key)) base.replace(other, weights_, key);
        }
        base.replace(name, weights_, key);
        continue;
      }
      const std::string module = name.substr(0, name.size() - kTokenRows.size());
      Json ids = config_.value("trainable_token_indices", Json());
      const Json by_module = ids.is_object() ? ids : Json::object();
      for (const auto& [ending, own] : by_module.items()) {
        if (module.ends_with(ending)) ids = own;
      }
      const std::vector<std::string> tables = tied_to(module + ".weight", base, family);
      if (tables.empty() || !ids.is_array())
        refuse_adapter("it has rows for '{}' that no table takes", module.substr(0, 200));
      for (const std::string& table : tables) base.replace_rows(table, ids, weights_.read(key));
    }
  }
  return has_changed;
}

LoraSpec PeftAdapter::spec_for(const ModelSpec& model, Family family) const {
  LoraSpec lora{.dropout = std::clamp(config_.value("lora_dropout", 0.0), 0.0, 0.99)};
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
        lora.alpha = scale_of(module, rank) * static_cast<double>(rank);
      }
    }
  }
  for (const std::string& key : weights_.names()) {
    if (key.find(".lora_") != std::string::npos && !known.contains(key))
      refuse_adapter("'{}' is for no matrix in the layers of this model", key.substr(0, 200));
  }
  if (known.empty()) refuse_adapter("it has no LoRA weights");
  if (lora.rank > 1024 || !(lora.alpha >= 1e-6 && lora.alpha <= 1e6))
    refuse_adapter("its rank is over 1,024, or its lora_alpha is out of range");
  return lora;
}

double PeftAdapter::scale_of(const std::string& module, int64_t rank) const {
  double alpha = config_.value("lora_alpha", 8.0);
  const Json patterns = config_.value("alpha_pattern", Json());
  for (const auto& [pattern, own] : patterns.items()) {
    if (pattern.find_first_of("\\^$*+?()[]{}|") != std::string::npos)
      refuse_adapter("its alpha_pattern has a regular expression");
    if (("." + module).ends_with("." + pattern)) alpha = own;
  }
  return alpha / (config_.value("use_rslora", Json()) == true ? std::sqrt(rank) : static_cast<double>(rank));
}

std::vector<float> PeftAdapter::read(const TensorSpec& tensor, const ModelSpec& model, Family family) const {
  std::vector<float> ours(tensor.size());
  int64_t start = 0;
  for (const std::string& module : modules_of(tensor, model, family)) {
    if (const std::string key = key_of(module, factor_of(tensor)); weights_.has(key)) {
      const std::vector<float> theirs = weights_.read(key);
      const int64_t width = weights_.shape(key)[1];
      const float factor =
          factor_of(tensor) == 'A' ? 1 : static_cast<float>(scale_of(module, width)) / model.lora.scale();
      for (int64_t i = 0; i < std::ssize(theirs); ++i)
        ours[start + i / width * tensor.shape[1] + i % width] = factor * theirs[i];
    }
    start += tensor.size() / tensor.hidden_blocks;
  }
  return ours;
}

}  // namespace nmt::hf
