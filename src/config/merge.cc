#include "config/merge.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "base/yaml_section.h"
#include "config/auto_config.h"
#include "config/foreign_keys.h"
#include "config/model_file.h"
#include "config/opennmt_py.h"
#include "config/paths.h"
#include "io/line_reader.h"

namespace nmt {
namespace {

// Another schedule or optimizer keeps the options that it shares with the one before, and loses the rest.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void drop_outdated_options(YAML::Node params, const YAML::Node& layer) {
  const auto name_in = [](const YAML::Node& map, const char* key) {
    return map[key] ? ascii_lowercase(map[key].Scalar()) : "";
  };
  const auto changes = [&](const char* key, const char* options) {
    const YAML::Node earlier = std::as_const(params)[options];
    return layer[key] && std::as_const(params)[key] && name_in(layer, key) != name_in(params, key) && earlier &&
           earlier.IsMap();
  };
  if (changes("optimizer", "optimizer_params")) params["optimizer_params"].remove("momentum");
  if (!changes("decay_type", "decay_params")) return;
  for (const char* key : {"model_dim", "initial_learning_rate", "decay_fraction", "eta_max", "eta_min", "max_step"})
    params["decay_params"].remove(key);
  if (layer["decay_type"].IsNull() || name_in(layer, "decay_type") == "constant") params.remove("decay_params");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a node is a handle, and indexing a const one adds no keys.
void merge_into(YAML::Node base, const YAML::Node& layer, int depth) {
  for (const auto& entry : layer) {
    const std::string& key = entry.first.Scalar();
    const bool earlier_is_map = base[key].IsMap();
    // A section whose lines are all commented out changes nothing; deeper down, null removes a setting.
    if (earlier_is_map && entry.second.IsNull() && depth == 0) continue;
    if (earlier_is_map && entry.second.IsMap()) {
      if (depth == 0 && key == "params") drop_outdated_options(base[key], entry.second);
      merge_into(base[key], entry.second, depth + 1);
    } else {
      base[key] = YAML::Clone(entry.second);
    }
  }
}

// The parser would read the first of several documents and drop the rest.
void refuse_second_document(const std::vector<std::string>& lines, std::string_view origin) {
  bool has_content = false;
  size_t divider = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = utf8::trim(lines[i]);
    if (line.empty() || line.starts_with('#') || line.starts_with('%')) continue;
    if (lines[i].starts_with("---") || lines[i].starts_with("...")) {
      if (has_content) divider = i + 1;
    } else if (divider > 0) {
      throw UserError("{}, line {}: a second YAML document starts here. Remove this line, or give --config two files.",
                      origin, divider);
    } else {
      has_content = true;
    }
  }
}

YAML::Node load_file(const Path& path) {
  const std::string origin = fmt::format("'{}'", path.string());
  const YAML::Node layer = read_yaml_file(path);
  if (!layer.IsMap() && !layer.IsNull()) {
    throw UserError("{} is not a configuration: it should hold lines such as 'model_dir: run'.", origin);
  }
  return layer;
}

YAML::Node nest(std::string_view dotted_key, const YAML::Node& value) {
  const size_t dot = dotted_key.find('.');
  YAML::Node node;
  node[std::string(dotted_key.substr(0, dot))] =
      dot == std::string_view::npos ? value : nest(dotted_key.substr(dot + 1), value);
  return node;
}

YAML::Node load_assignment(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0 ||
      std::ranges::count(assignment.substr(0, equals), '.') > kMaxYamlDepth) {
    throw UserError("--set '{}' should look like section.key=value, as in --set train.max_step=1000.", assignment);
  }
  const std::string key = assignment.substr(0, equals);
  const YAML::Node value = parse_yaml(assignment.substr(equals + 1), fmt::format("--set '{}'", assignment));
  if (value.IsNull() && key.find('.') == std::string::npos && key != "model_dir" && key != "auto_config")
    log::warning_once(
        fmt::format("--set '{}' has no effect. To remove a setting, name it, as in {}.KEY=null.", assignment, key));
  return nest(key, value);
}

Path model_dir_of(const YAML::Node& user) { return user["model_dir"] ? expand_home(user["model_dir"].Scalar()) : ""; }

// NOLINTNEXTLINE(performance-unnecessary-value-param)
void place_model_dir(YAML::Node user, const ConfigSources& sources) {
  if (sources.model_dir) user["model_dir"] = sources.model_dir->string();
  if (const YAML::Node model_dir = std::as_const(user)["model_dir"];
      sources.run_dir && model_dir && model_dir.IsScalar())
    user["model_dir"] = (*sources.run_dir / model_dir.Scalar()).string();
}

void place_data(const YAML::Node& user, const ConfigSources& sources) {
  if (sources.data_dir && !is_directory(*sources.data_dir))
    throw UserError("--data_dir '{}' is not a folder. Check its name.", sources.data_dir->string());
  if (sources.data_dir) prefix_data_paths(user, *sources.data_dir, /*only_if_missing=*/false);
  prefix_data_paths(user, model_dir_of(user), /*only_if_missing=*/true);
}

YAML::Node yaml_of(const Json& json) { return YAML::Load(dump_json(json)); }

void note_loss_in_time(const YAML::Node& layer, MergedLayers& merged) {
  if (const YAML::Node params = layer["params"]; params && params.IsMap() && params["average_loss_in_time"])
    merged.averages_loss_in_time = params["average_loss_in_time"].as<bool>(false);
}

YAML::Node auto_config_of(const ModelFile& model, MergedLayers& result) {
  YAML::Node merged(YAML::NodeType::Map);
  for (const char* layer : auto_config_layers(model.model_type)) merge_into(merged, YAML::Load(layer), 0);
  result.averages_loss_in_time = true;
  for (const Json& recipe : model.recipes) {
    const YAML::Node layer = yaml_of(recipe);
    note_loss_in_time(layer, result);
    std::ranges::move(translate_foreign_keys(layer, /*auto_config=*/true), std::back_inserter(result.faults));
    merge_into(merged, layer, 0);
  }
  return merged;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
YAML::Node over_auto_config(const YAML::Node& user, YAML::Node merged) {
  const YAML::Node params = user["params"];
  if (params && params.IsMap() && params["decay_type"] &&
      ascii_lowercase(params["decay_type"].Scalar()) != ascii_lowercase(merged["params"]["decay_type"].Scalar())) {
    // These two are chosen for their schedule; as a plain rate, Noam's 2.0 would ruin the run.
    merged["params"].remove("learning_rate");
    merged["params"].remove("decay_params");
  }
  merge_into(merged, user, 0);
  return merged;
}

}  // namespace

YAML::Node read_yaml_file(const Path& path) {
  const std::string origin = fmt::format("'{}'", path.string());
  const std::vector<std::string> lines = read_text_lines(path, kMaxSettingsBytes, LineReader::Content::kOther);
  refuse_second_document(lines, origin);
  return parse_yaml(fmt::format("{}\n", fmt::join(lines, "\n")), origin);
}

MergedLayers merge_layers(const ConfigSources& sources) {
  YAML::Node user(YAML::NodeType::Map);
  bool is_movable = false;
  const auto add_layer = [&](const YAML::Node& layer, const Path& file) {
    is_movable = resolve_paths_from(layer, file.parent_path() / ".") || is_movable;
    merge_into(user, layer, 0);
  };
  add_layer(YAML::Load(sources.text), "");
  for (const Path& file : sources.files)
    add_layer(load_file(file), is_symlink(file) && !is_pipe(file) ? weakly_canonical(file) : file);
  refuse_opennmt_py(user);
  if (sources.mixed_precision) {
    const YAML::Node train = std::as_const(user)["train"];
    const std::string named =
        train && train.IsMap() && train["precision"] ? ascii_lowercase(train["precision"].Scalar()) : "";
    if (named != "float16" && named != "bfloat16") merge_into(user, load_assignment("train.precision=auto"), 0);
  }
  for (const std::string& assignment : sources.assignments) merge_into(user, load_assignment(assignment), 0);
  bool auto_config = false;
  Section(user, "").read("auto_config", auto_config);
  user.remove("auto_config");
  auto_config = auto_config || sources.auto_config;
  place_model_dir(user, sources);
  const bool looks_for_file = sources.find_model_file && !sources.model_type && sources.model_file.empty();
  const Path file = looks_for_file ? sources.find_model_file(model_dir_of(user)) : sources.model_file;
  const ModelFile model = file.empty() ? ModelFile{sources.model_type.value_or("")} : read_model_file(file);
  MergedLayers merged{.tree = YAML::Node(YAML::NodeType::Map),
                      .model_type = file.empty() ? sources.model_type : model.model_type,
                      .model_file = file,
                      .is_movable = is_movable};
  const YAML::Node recipe = auto_config ? auto_config_of(model, merged) : YAML::Node();
  note_loss_in_time(user, merged);
  std::ranges::move(translate_foreign_keys(user, auto_config), std::back_inserter(merged.faults));
  place_data(user, sources);
  if (!model.model.empty()) merged.tree["model"] = yaml_of(model.model);
  merge_into(merged.tree, auto_config ? over_auto_config(user, recipe) : user, 0);
  return merged;
}

}  // namespace nmt
