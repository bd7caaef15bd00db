#pragma once

#include "base/files.h"
#include "base/yaml.h"

// The paths in a configuration's tree, and the folders that they start from. A node is a handle, so these change it.
namespace nmt {

// The key and the value with which a file's relative paths start from its own folder.
constexpr const char* kPathsFromKey = "paths_from";
constexpr const char* kThisFile = "this_file";

// Takes that key out of `layer`, and returns whether it asked for `folder`. The paths then start from the current one.
bool resolve_paths_from(YAML::Node layer, const Path& folder);

// The reverse, for a file in `model_dir`. Only paths inside the folder around that are left relative.
void make_paths_movable(YAML::Node tree, const Path& model_dir);

// As in OpenNMT-tf, a path of `data` stays as it is unless the folder has it.
void prefix_data_paths(const YAML::Node& tree, const Path& folder, bool only_if_missing);

// The way from `folder` to what lies in it or beside it, and any other path whole.
Path movable_path(const Path& path, const Path& folder);

}  // namespace nmt
