#include "base/yaml.h"

#include <yaml-cpp/depthguard.h>

#include <set>
#include <utility>

#include "base/error.h"

namespace nmt {
namespace {

constexpr int kMaxNodes = 600'000;  // More than a file within the limit can hold without aliases.
constexpr size_t kMostKeys = 1000;  // In one map, where each look-up reads them all.
constexpr int kBytesInAValue = 64;  // A longer one counts as several.

// Aliases can make a short text into an endless tree, hence the bounds.
void check_tree(const YAML::Node& node, std::string_view origin, int depth, int64_t& visited) {
  visited += 1 + std::ssize(node.Scalar()) / kBytesInAValue;
  if (depth > kMaxYamlDepth || visited > kMaxNodes) {
    throw UserError("{} nests deeper than {} levels or holds over {} values. Is it a configuration file?", origin,
                    kMaxYamlDepth, kMaxNodes);
  }
  if (node.IsMap() && node.size() > kMostKeys)
    throw UserError("{} has a section of over {} keys. Is it a configuration file?", origin, kMostKeys);
  std::set<std::string> keys;
  for (const auto& entry : node) {
    if (node.IsMap() && !keys.insert(entry.first.Scalar()).second) {
      throw UserError("{}, line {}: '{}' is given twice. Join the two.", origin, entry.first.Mark().line + 1,
                      entry.first.Scalar());
    }
    if (node.IsMap() && !entry.first.IsScalar()) {
      throw UserError("{}, line {}: a key should be a plain word.", origin, entry.first.Mark().line + 1);
    }
    check_tree(node.IsMap() ? entry.second : YAML::Node(entry), origin, depth + 1, visited);
  }
}

// A map's own keys win over merged ones, and an earlier merged map over a later one.
// NOLINTNEXTLINE(performance-unnecessary-value-param): a node is a handle.
void expand_merge_keys(YAML::Node node, std::string_view origin) {
  for (const auto& entry : node) expand_merge_keys(node.IsMap() ? entry.second : YAML::Node(entry), origin);
  if (!node.IsMap() || !std::as_const(node)["<<"]) return;
  const YAML::Node merged = node["<<"];
  node.remove("<<");
  std::vector<YAML::Node> maps = {merged};
  if (merged.IsSequence()) maps = merged.as<std::vector<YAML::Node>>();
  for (const YAML::Node& map : maps) {
    if (!map.IsMap() || node.size() + map.size() > kMostKeys)
      throw UserError("{}, line {}: << should name a section, as in '<<: *shared'.", origin, merged.Mark().line + 1);
    for (const auto& entry : map) {
      if (!std::as_const(node)[entry.first.Scalar()]) node[entry.first.Scalar()] = entry.second;
    }
  }
}

}  // namespace

YAML::Node parse_yaml(const std::string& text, std::string_view origin) {
  try {
    const YAML::Node root = YAML::Load(text);
    int64_t visited = 0;
    check_tree(root, origin, 0, visited);
    expand_merge_keys(root, origin);
    return root;
  } catch (const YAML::DeepRecursion&) {
    throw UserError("{} nests deeper than {} levels. Is it a configuration file?", origin, kMaxYamlDepth);
  } catch (const YAML::Exception& error) {
    throw UserError("{}, line {}: not valid YAML ({}). Check the indentation (spaces, no tabs), colons and quotes.",
                    origin, error.mark.line + 1, error.msg);
  }
}

std::string to_yaml(const YAML::Node& node) { return YAML::Dump(node) + "\n"; }

}  // namespace nmt
