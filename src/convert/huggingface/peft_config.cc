#include "convert/huggingface/peft_config.h"

#include <unicode/regex.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/shell_quote.h"
#include "convert/huggingface/hub_repository.h"

namespace nmt::hf {
namespace {

constexpr int64_t kMostAdapterKeys = 5000;  // The parser that keeps their order searches them one by one.

// Those that are read here, that the tensors show, or that change nothing in a trained adapter.
const std::set<std::string> kPlainLoraKeys = {"alpha_pattern",
                                              "auto_mapping",
                                              "base_model_name_or_path",
                                              "ensure_weight_tying",
                                              "eva_config",
                                              "exclude_modules",
                                              "inference_mode",
                                              "init_lora_weights",
                                              "layers_pattern",
                                              "layers_to_transform",
                                              "lora_alpha",
                                              "lora_dropout",
                                              "megatron_core",
                                              "merge_weights",
                                              "modules_to_save",
                                              "modules_to_tie",
                                              "peft_type",
                                              "peft_version",
                                              "qalora_group_size",
                                              "r",
                                              "rank_pattern",
                                              "revision",
                                              "runtime_config",
                                              "target_modules",
                                              "task_type",
                                              "trainable_token_indices",
                                              "use_rslora"};

void require_plain_lora(Json keys) {
  if (keys["peft_type"] != "LORA")
    refuse_adapter(fmt::format("its peft_type is {}, not LORA", keys["peft_type"].dump().substr(0, 40)));
  for (const auto& [key, value] : keys.items()) {
    const bool is_off = value.empty() || value == false || value == "none";
    if (!is_off && !kPlainLoraKeys.contains(key)) refuse_adapter(fmt::format("it sets {}", key.substr(0, 80)));
  }
  const Json& start = keys["init_lora_weights"];
  if (start.is_string() && start != "gaussian" && start != "eva" && start != "orthogonal")
    refuse_adapter(
        fmt::format("its init_lora_weights, {}, may have changed the base weights", start.dump().substr(0, 40)));
}

}  // namespace

void refuse_adapter(std::string_view reason) {
  throw UserError("this adapter can't be imported: {}. Merge it with PEFT's merge_and_unload(), and import the result.",
                  reason);
}

void refuse_adapter_alone(const Path& folder, const std::string& base_name) {
  throw UserError(
      "'{}' is an adapter, so its model is needed too:\nnmt-train import {} --adapter {} --output_dir imported",
      folder.string(), is_repository_name(base_name) ? "--hub " + base_name : "--input_dir MODEL",
      shell_quote(folder.string()));
}

struct PeftConfig::AlphaPattern {
  std::unique_ptr<icu::RegexPattern> pattern;
  double alpha = 0;

  bool matches(const std::string& module) const {
    constexpr int32_t kMostSteps = 2;  // In ICU's unit, which takes about a millisecond.
    UErrorCode status = U_ZERO_ERROR;
    const icu::UnicodeString name = icu::UnicodeString::fromUTF8(module);
    const std::unique_ptr<icu::RegexMatcher> matcher(pattern->matcher(name, status));
    if (matcher) matcher->setTimeLimit(kMostSteps, status);
    const bool is_match = matcher && matcher->matches(status) != 0;
    if (U_FAILURE(status) != 0) refuse_adapter("a key of its alpha_pattern takes too long to match");
    return is_match;
  }
};

PeftConfig::PeftConfig(const Path& folder) {
  const std::string file = read_file(folder / kAdapterConfigFile, kMaxSettingsBytes);
  keys_ = parse_json(file);
  if (!keys_.is_object())
    throw UserError("'{}' is not valid JSON. Download it again.", (folder / kAdapterConfigFile).string());
  if (std::ranges::count(file, ':') > kMostAdapterKeys)
    refuse_adapter(fmt::format("its {} has over {} keys", kAdapterConfigFile, kMostAdapterKeys));
  require_plain_lora(keys_);
  read_alpha_patterns(file);
}

void PeftConfig::read_alpha_patterns(const std::string& file) {
  const auto in_order = nlohmann::ordered_json::parse(file).value("alpha_pattern", nlohmann::ordered_json());
  for (const auto& [key, alpha] : in_order.items()) {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<icu::RegexPattern> pattern(
        icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(fmt::format(R"((.*\.)?({}))", key)), 0, status));
    if (U_FAILURE(status) != 0)
      refuse_adapter(fmt::format("'{}' in its alpha_pattern can't be read", key.substr(0, 80)));
    alpha_patterns_.push_back(std::make_shared<AlphaPattern>(AlphaPattern{std::move(pattern), alpha.get<double>()}));
  }
}

std::string PeftConfig::text(const char* key) const {
  return keys_.contains(key) && keys_[key].is_string() ? keys_[key].get<std::string>().substr(0, 1000) : "";
}

double PeftConfig::dropout() const { return std::clamp(keys_.value("lora_dropout", 0.0), 0.0, 0.99); }

double PeftConfig::scale_of(const std::string& module, int64_t rank) const {
  const auto first = std::ranges::find_if(alpha_patterns_, [&](const auto& each) { return each->matches(module); });
  const double alpha = first != alpha_patterns_.end() ? (*first)->alpha : keys_.value("lora_alpha", 8.0);
  return alpha / (keys_.value("use_rslora", Json()) == true ? std::sqrt(rank) : static_cast<double>(rank));
}

bool PeftConfig::trains_copy_of(const std::string& tensor) const {
  const Json endings = keys_.value("modules_to_save", Json());
  return std::any_of(endings.begin(), endings.end(), [&](const Json& ending) {
    return tensor.find(ending.get<std::string>() + ".") != std::string::npos;
  });
}

Json PeftConfig::token_ids_of(const std::string& module) const {
  Json ids = keys_.value("trainable_token_indices", Json());
  if (!ids.is_object()) return ids;
  for (const auto& [ending, own] : ids.items()) {
    if (module.ends_with(ending)) return own;
  }
  return {};
}

}  // namespace nmt::hf
