#include "base/nearest_name.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <numeric>
#include <utility>

namespace nmt {
namespace {

// Insertions, deletions and substitutions.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = std::tolower(static_cast<uint8_t>(letter)) == std::tolower(static_cast<uint8_t>(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestName = 100;
  name = name.substr(0, kLongestName);
  const auto nearest =
      std::ranges::min_element(candidates, {}, [&](const std::string& other) { return edit_distance(name, other); });
  const size_t most_slips = name.size() <= 4 ? 1 : std::clamp<size_t>(name.size() / 5, 2, 3);
  return nearest != candidates.end() && edit_distance(name, *nearest) <= most_slips ? *nearest : std::string();
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates) {
  const std::string nearest = nearest_name(name, candidates);
  return nearest.empty() ? "" : " Did you mean " + nearest + "?";
}

std::string ascii_lowercase(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return text;
}

}  // namespace nmt
