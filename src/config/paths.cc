#include "config/paths.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/error.h"
#include "base/yaml_section.h"

namespace nmt {
namespace {

using PathChange = std::function<Path(const Path&)>;

bool names_path(const std::string& key) {
  const std::array ends = {"_file",    "vocabulary",         "tokenization", "_path",    "_tsv",
                           "glossary", "translation_memory", "start_from",   "model_dir"};
  return key == "model" || std::ranges::any_of(ends, [&](const char* end) { return key.ends_with(end); });
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
void change_paths(YAML::Node node, const std::string& key, const PathChange& change) {
  for (auto entry : node)
    change_paths(node.IsMap() ? entry.second : YAML::Node(entry), node.IsMap() ? entry.first.Scalar() : key, change);
  if (node.IsScalar() && names_path(key) && !node.Scalar().empty()) node = change(node.Scalar()).string();
}

bool is_inside(const Path& path, const Path& folder) {
  const Path way = path.lexically_relative(folder);
  return !way.empty() && *way.begin() != "..";
}

// Only the folder's links are followed, since a file's own name tells its language.
Path whole_path(const Path& folder, const Path& path) {
  const Path whole = (weakly_canonical(absolute(folder)) / expand_home(path.string())).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param)
bool resolve_paths_from(YAML::Node layer, const Path& folder) {
  if (!layer.IsMap() || !std::as_const(layer)[kPathsFromKey]) return false;
  const bool is_asked = Section(layer, "").choice(kPathsFromKey, 0, {"current_folder", kThisFile}) == 1;
  layer.remove(kPathsFromKey);
  if (!is_asked) return false;
  const YAML::Node unshared = YAML::Load(to_yaml(layer));  // An alias would be changed twice.
  const Path here = std::filesystem::current_path();
  change_paths(layer = unshared, "", [&](const Path& path) {
    const Path whole = whole_path(folder, path);
    return is_inside(whole, here) ? whole.lexically_relative(here) : whole;
  });
  return true;
}

Path movable_path(const Path& path, const Path& folder) {
  const Path own = whole_path(folder, ".");
  const Path whole = whole_path(".", path);
  return is_inside(whole, own.parent_path()) ? whole.lexically_relative(own) : whole;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param)
void make_paths_movable(YAML::Node tree, const Path& model_dir) {
  // A run in a project's folder moves with all that the project's configuration names from there.
  const Path own = whole_path(model_dir, ".");
  const Path project = exists(own.parent_path() / "config.yml") ? own.parent_path() : own;
  change_paths(tree, "", [&](const Path& path) {
    const Path way = movable_path(path, project);
    return way.is_absolute() ? way : (project / way).lexically_normal().lexically_relative(own);
  });
  tree[kPathsFromKey] = kThisFile;
}

void prefix_data_paths(const YAML::Node& tree, const Path& folder, bool only_if_missing) {
  if (!tree["data"]) return;
  change_paths(tree["data"], "data", [&](const Path& path) {
    std::error_code unreadable;
    return !(only_if_missing && exists(path, unreadable)) && exists(folder / path, unreadable) ? folder / path : path;
  });
}

}  // namespace nmt
