// Holds docs/configuration.md to the keys and the defaults that the program has.

#include <regex>
#include <set>

#include "io/line_reader.h"
#include "support/scratch.h"

namespace nmt {
namespace {

std::set<std::string> matches_in(const std::string& text, const std::string& pattern) {
  std::set<std::string> found;
  const std::regex expression(pattern);
  for (std::sregex_iterator match(text.begin(), text.end(), expression); match != std::sregex_iterator(); ++match)
    found.insert((*match)[1]);
  return found;
}

// The refusal of a strange key lists the true ones.
std::set<std::string> keys_of(const std::string& section) {
  const std::string reason =
      refusal([&] { load_config({.assignments = {section + ".zzzzzzzzzzzzzzzzzzzzzzzzzzzzzz=1"}}).model(); });
  return matches_in(reason.substr(std::min(reason.size(), reason.find("level are:"))), R"( (\w+)[,.])");
}

struct DocumentedSection {
  std::set<std::string> keys;
  std::map<std::string, std::string> defaults;  // Where a row has a plain value.
};

std::map<std::string, DocumentedSection> read_reference() {
  std::map<std::string, DocumentedSection> sections;
  const std::regex key_row(R"(^\| `([a-z]+)\.([a-z_0-9]+)(?:\.([a-z_0-9]+))?` \|(?: ([\d.]+) \|| `(\w+)` \|)?)");
  for (const std::string& line : read_text_lines(Path(NMT_DOCS) / "configuration.md")) {
    std::smatch row;
    if (!std::regex_search(line, row, key_row)) continue;
    sections[row[1]].keys.insert(row[2]);
    if (row[3].matched) {
      sections[row.str(1) + "." + row.str(2)].keys.insert(row[3]);
    } else if (row[4].matched || row[5].matched) {
      sections[row[1]].defaults[row[2]] = row.str(4) + row.str(5);
    }
  }
  return sections;
}

TEST(ConfigurationReference, ListsExactlyTheKeysOfEachSection) {
  auto documented = read_reference();
  for (const char* section : {"model", "data", "params", "train", "eval", "infer", "score"})
    EXPECT_EQ(documented[section].keys, keys_of(section)) << section;
  for (const std::string& key : documented["data.subwords"].keys)
    EXPECT_TRUE(keys_of("data.subwords").contains(key)) << key;
}

TEST(ConfigurationReference, SettingADocumentedDefaultChangesNothing) {
  const auto in_force = [](const std::vector<std::string>& assignments) {
    const Config config = load_config({.assignments = assignments});
    return config_to_yaml(config, config.model(), TranslateOptions().with(config.translate), kDefaultSeed);
  };
  int compared = 0;
  for (const auto& [section, documented] : read_reference()) {
    for (const auto& [key, value] : documented.defaults) {
      // The defaults of the others aren't written out.
      if (in_force({}).find(fmt::format(" {}: ", key)) == std::string::npos || key == "scorers") continue;
      EXPECT_EQ(in_force({fmt::format("{}.{}={}", section, key, value)}), in_force({})) << key;
      ++compared;
    }
  }
  EXPECT_GE(compared, 30);
}

}  // namespace
}  // namespace nmt
