#include "config/opennmt_py.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/yaml_section.h"

namespace nmt {
namespace {

constexpr std::array kOwnTopLevelKeys = {"src_vocab",         "tgt_vocab",  "save_data",  "save_model",
                                         "train_steps",       "training",   "transforms", "world_size",
                                         "src_subword_model", "enc_layers", "gpu_ranks",  "decay_method"};

// Their key, ours, and the values that have other names here. With any such names, other values have no equivalent.
struct Equivalent {
  const char* theirs;
  const char* ours;
  std::map<std::string, std::string> values;
};

const std::vector<Equivalent> kEquivalents = {
    {"save_model", "model_dir"},
    {"model_path", "model_dir"},
    {"hidden_size", "model.num_units"},
    {"rnn_size", "model.num_units"},
    {"word_vec_size", "model.num_units"},
    {"heads", "model.num_heads"},
    {"transformer_ff", "model.ffn_inner_dim"},
    {"pos_ffn_activation_fn", "model.ffn_activation", {{"relu", "relu"}, {"gelu", "gelu"}}},
    {"mlp_activation_fn", "model.ffn_activation", {{"relu", "relu"}, {"gelu", "gelu"}}},
    {"layer_norm", "model.norm", {{"standard", "layer"}, {"rms", "rms"}}},
    {"norm_eps", "model.norm_epsilon"},
    {"head_dim", "model.head_dim"},
    {"dropout", "model.dropout"},
    {"attention_dropout", "model.attention_dropout"},
    {"src_subword_model", "data.subwords.source.model"},
    {"tgt_subword_model", "data.subwords.target.model"},
    {"optim",
     "params.optimizer",
     {{"adam", "Adam"}, {"fusedadam", "Adam"}, {"sparseadam", "Adam"}, {"adamw", "AdamW"}}},
    {"adam_beta1", "params.optimizer_params.beta_1"},
    {"adam_beta2", "params.optimizer_params.beta_2"},
    {"weight_decay", "params.optimizer_params.weight_decay"},
    {"learning_rate", "params.learning_rate"},
    {"decay_method", "params.decay_type", {{"noam", "NoamDecay"}, {"rsqrt", "RsqrtDecay"}}},
    {"label_smoothing", "params.label_smoothing"},
    {"beam_size", "params.beam_width"},
    {"batch_type", "train.batch_type", {{"tokens", "tokens"}, {"sents", "examples"}}},
    {"batch_size", "train.batch_size"},
    {"model_dtype", "train.precision", {{"fp16", "auto"}, {"bf16", "auto"}, {"fp32", "float32"}}},
    {"compute_dtype", "train.precision", {{"fp16", "auto"}, {"bf16", "auto"}, {"fp32", "float32"}}},
    {"src_seq_length", "train.maximum_features_length"},
    {"tgt_seq_length", "train.maximum_labels_length"},
    {"train_steps", "train.max_step"},
    {"save_checkpoint_steps", "train.save_checkpoints_steps"},
    {"report_every", "train.save_summary_steps"},
    {"valid_steps", "eval.steps"},
};

// Here a 0 or less of theirs means that the feature is off.
const std::vector<Equivalent> kEquivalentsIfPositive = {
    {"max_relative_positions", "model.maximum_relative_position"},
    {"max_grad_norm", "params.optimizer_params.global_clipnorm"},
    {"keep_checkpoint", "train.keep_checkpoint_max"},
    {"early_stopping", "eval.early_stopping.steps"},
};

bool has_named_corpora(const YAML::Node& config) {
  const YAML::Node data = config["data"];
  return data && data.IsMap() && std::any_of(data.begin(), data.end(), [](const auto& entry) {
           return entry.second.IsMap() && entry.second["path_src"];
         });
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a node is a handle.
YAML::Node node_at(YAML::Node map, std::string_view dotted_key) {
  const size_t dot = dotted_key.find('.');
  const YAML::Node child = map[std::string(dotted_key.substr(0, dot))];
  return dot == std::string_view::npos ? child : node_at(child, dotted_key.substr(dot + 1));
}

class Conversion {
 public:
  explicit Conversion(const YAML::Node& config) {
    collect(config, "");
    for (const Equivalent& key : kEquivalents) convert(key);
    convert_layer_kinds();
    if (has_named_corpora(config)) convert_corpora(config["data"]);
    for (const Equivalent& key : kEquivalentsIfPositive) {
      if (const double value = take_number(key.theirs, 0); value > 0) set(key.ours, value);
    }
    convert_model();
    convert_training();
  }

  std::string yaml() const { return YAML::Dump(ours_); }

  std::vector<std::string> keys_left() const {
    std::vector<std::string> keys = others_;
    for (const auto& entry : theirs_) keys.push_back(entry.first);
    return keys;
  }

 private:
  // Eole has OpenNMT-py's keys, sorted into sections.
  void collect(const YAML::Node& map, const std::string& section) {
    for (const auto& entry : map) {
      std::string key = entry.first.Scalar();
      if (key == "layers" && (section == "encoder" || section == "decoder")) key = section.substr(0, 3) + "_layers";
      if (key == "data" && entry.second.IsMap()) continue;
      if (entry.second.IsMap()) {
        collect(entry.second, key);
      } else {  // Of a list that changes with the step, such as dropout's, the first value counts.
        theirs_[key] = (entry.second.IsSequence() && entry.second.size() > 0 ? entry.second[0] : entry.second).Scalar();
      }
    }
  }

  std::optional<std::string> take(const std::string& key) {
    auto entry = theirs_.extract(key);
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  }

  double take_number(const std::string& key, double fallback) {
    return YAML::Node(take(key).value_or("")).as<double>(fallback);
  }

  bool take_flag(const std::string& key) { return ascii_lowercase(take(key).value_or("")) == "true"; }

  template <typename T>
  void set(std::string_view key, const T& value) {
    node_at(ours_, key) = fmt::format("{}", value);
  }

  void convert(const Equivalent& key) {
    const auto found = theirs_.find(key.theirs);
    if (found == theirs_.end() || (!key.values.empty() && !key.values.contains(found->second))) return;
    set(key.ours, key.values.empty() ? found->second : key.values.at(found->second));
    theirs_.erase(found);
  }

  void convert_corpora(const YAML::Node& data) {
    const std::map<std::string, std::pair<std::string, std::string>> keys = {// Our key's end, and the default.
                                                                             {"path_src", {"features_file", ""}},
                                                                             {"path_tgt", {"labels_file", ""}},
                                                                             {"weight", {"files_weights", "1"}},
                                                                             {"src_prefix", {"features_prefix", ""}},
                                                                             {"tgt_prefix", {"labels_prefix", ""}}};
    const auto is_used = [&](const std::string& key) {
      return std::any_of(data.begin(), data.end(),
                         [&](const auto& each) { return each.second.IsMap() && each.second[key]; });
    };
    for (const auto& corpus : data) {
      if (!corpus.second.IsMap()) continue;
      const bool is_validation = corpus.first.Scalar() == "valid";
      for (const auto& [theirs, ours] : keys) {
        const std::string value = corpus.second[theirs] ? corpus.second[theirs].Scalar() : ours.second;
        if (is_validation && theirs != "weight" && !value.empty()) set("data.eval_" + ours.first, value);
        if (!is_validation && is_used(theirs)) node_at(ours_, "data.train_" + ours.first).push_back(value);
      }
      for (const auto& entry : corpus.second) {
        if (!keys.contains(entry.first.Scalar()))
          others_.push_back(fmt::format("data.{}.{}", corpus.first.Scalar(), entry.first.Scalar()));
      }
    }
  }

  void convert_layer_kinds() {
    // OpenNMT-py's "silu" is gated too.
    const std::map<std::string, std::string> gated = {
        {"gated-gelu", "gelu"}, {"gated-silu", "swish"}, {"silu", "swish"}};
    for (const std::string key : {"pos_ffn_activation_fn", "mlp_activation_fn"}) {
      if (!theirs_.contains(key) || !gated.contains(theirs_[key]) || (theirs_[key] == "silu" && key.starts_with("mlp")))
        continue;
      set("model.ffn_activation", gated.at(take(key).value_or("")));
      set("model.ffn_gated", true);
    }
    for (const auto& [key, value] : {std::pair{"max_relative_positions", "-1"}, {"position_encoding_type", "Rotary"}}) {
      if (!theirs_.contains(key) || theirs_[key] != value) continue;
      take(key);
      set("model.positions", "rotary");
      convert({"rotary_theta", "model.rotary_base"});
      convert({"rotary_interleave", "model.rotary_interleave"});
    }
  }

  void convert_model() {
    const double layers = take_number("layers", 6);
    for (const char* key : {"enc_layers", "dec_layers"})
      node_at(ours_, "model.num_layers").push_back(fmt::format("{}", take_number(key, layers)));
    const bool input = take_flag("share_embeddings");
    const bool output = take_flag("share_decoder_embeddings");
    if (input || output)
      set("model.share_embeddings", input && output ? "all" : input ? "source_target_input" : "target");
    const bool shared = take_flag("share_vocab");
    YAML::Node subwords = node_at(ours_, "data.subwords");
    if (subwords.IsMap()) return;
    subwords["vocab_size"] = fmt::format("{}", take_number("src_vocab_size", 32000));
    subwords["shared"] = shared || input;
  }

  void convert_training() {
    if (node_at(ours_, "params.decay_type").IsScalar())
      set("params.decay_params.warmup_steps", take_number("warmup_steps", 4000));
    const auto batch = node_at(ours_, "train.batch_size").as<double>(0);
    const double batches = take_number("accum_count", 1) * take_number("world_size", 1);
    if (batch > 0) set("train.effective_batch_size", batch * batches);
    if (const double decay = take_number("average_decay", 0); decay > 0) set("train.moving_average_decay", 1 - decay);
    for (const char* key : {"encoder_type", "decoder_type", "architecture"}) {
      if (theirs_.contains(key) && theirs_[key] == "transformer") take(key);
    }
  }

  std::map<std::string, std::string> theirs_;  // Not yet converted.
  std::vector<std::string> others_;
  YAML::Node ours_{YAML::NodeType::Map};
};

}  // namespace

void refuse_opennmt_py(const YAML::Node& config) {
  const auto is_given = [&](const char* key) { return config[key].IsDefined(); };
  if (!has_named_corpora(config) && std::ranges::count_if(kOwnTopLevelKeys, is_given) < 2) return;
  const Conversion conversion(config);
  const std::vector<std::string> left = conversion.keys_left();
  throw UserError(
      "this is a configuration of {}, and nmt-train has OpenNMT-tf's keys. Save this equivalent in its place:\n\n{}\n\n"
      "These keys have no equivalent: {}. The vocabularies come from data.subwords, and several GPUs from --num_gpus.",
      is_given("training") ? "Eole (the successor of OpenNMT-py)" : "OpenNMT-py", conversion.yaml(),
      left.empty() ? "none" : fmt::format("{}", fmt::join(left, ", ")));
}

}  // namespace nmt
