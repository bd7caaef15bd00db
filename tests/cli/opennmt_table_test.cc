// Tries every item of the table in docs/opennmt.md.

#include <regex>
#include <sstream>

#include "config/foreign_keys.h"
#include "io/line_reader.h"
#include "support/command_line.h"
#include "support/scratch.h"

namespace nmt {
namespace {

const Path kPage = Path(NMT_DOCS) / "opennmt.md";

// An item is "key: value", or words of a command line.
std::vector<std::string> arguments_for(const std::string& item) {
  if (const size_t colon = item.find(": "); colon != std::string::npos) {
    return {"train",
            "--set",
            "params={decay_type: NoamDecay, decay_params: {warmup_steps: 1}, beam_width: 2}",
            "data={source_vocabulary: v, target_vocabulary: v, train_features_file: a}",
            item.starts_with("params.sampling") ? "params={beam_width: 1, sampling_topk: 2}" : "params={}",
            item.substr(0, colon) + "=" + item.substr(colon + 2)};
  }
  std::istringstream stream(item.starts_with("-") ? item + " train" : item);
  return {std::istream_iterator<std::string>(stream), {}};
}

// As the table's second column words it.
std::string treatment_of(const std::string& item) {
  testing::internal::CaptureStderr();
  CommandLine command;
  std::string reason = refusal([&] {
    command = parse_words(arguments_for(item));
    load_config(command.arguments.sources).model();
  });
  const std::string log = testing::internal::GetCapturedStderr();
  if (reason.starts_with("unknown") || reason.starts_with("there is no")) return reason;
  if (!reason.starts_with("(nothing")) return "Refused";
  if (log.find("its name here") != std::string::npos) return "Mapped";
  return !command.arguments.notes.empty() || log.find("Note:") != std::string::npos ? "Harmless" : "Works";
}

TEST(OpenNmtTable, IsTrue) {
  const std::regex row(R"(\| (`.*`) \| (\w+) \|.*)");
  const std::regex code("`([^`]+)`");
  int items = 0;
  for (const std::string& line : read_text_lines(kPage)) {
    std::smatch cells;
    if (!std::regex_match(line, cells, row)) continue;
    for (std::sregex_iterator item(cells[1].first, cells[1].second, code); item != std::sregex_iterator();
         ++item, ++items)
      EXPECT_EQ(treatment_of((*item)[1]), cells.str(2)) << item->str();
  }
  EXPECT_GT(items, 150);
}

TEST(OpenNmtTable, ListsEveryForeignKey) {
  const std::string page = read_file(kPage);
  for (const std::string& key : foreign_keys()) EXPECT_NE(page.find("`" + key + ": "), std::string::npos) << key;
}

}  // namespace
}  // namespace nmt
