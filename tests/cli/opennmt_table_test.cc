// Tries every item of the table in docs/opennmt.md.

#include <fmt/ranges.h>

#include <regex>
#include <sstream>

#include "base/log.h"
#include "config/foreign_keys.h"
#include "io/line_reader.h"
#include "support/command_line.h"
#include "support/toy_runs.h"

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
  if (item == "--model model.py")
    return {"--model", NMT_DOCS "/../tests/fixtures/opennmt-tf/run/model_description.py", "train"};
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
  if (std::regex_search(log, std::regex("its name here| is read as "))) return "Mapped";
  return !command.arguments.notes.empty() || log.find("Note:") != std::string::npos ? "Harmless" : "Works";
}

// Each with its treatment.
std::vector<std::pair<std::string, std::string>> items_of_table() {
  const std::regex row(R"(\| (`.*`) \| (\w+) \|.*)");
  const std::regex code("`([^`]+)`");
  std::vector<std::pair<std::string, std::string>> items;
  for (const std::string& line : read_text_lines(kPage)) {
    std::smatch cells;
    if (!std::regex_match(line, cells, row)) continue;
    for (std::sregex_iterator item(cells[1].first, cells[1].second, code); item != std::sregex_iterator(); ++item)
      items.emplace_back((*item)[1], cells[2]);
  }
  return items;
}

TEST(OpenNmtTable, IsTrue) {
  for (const auto& [item, treatment] : items_of_table()) EXPECT_EQ(treatment_of(item), treatment) << item;
  EXPECT_GT(items_of_table().size(), 150);
}

class OpenNmtKeys : public ToyRuns {
 protected:
  // The files that a run leaves, its weights and scores, and what `infer` and `score` then print. Empty if it is
  // refused.
  std::string outcome_of(const Settings& settings) const {
    const log::Silence silence;
    std::filesystem::remove_all(folder("run"));
    try {
      train_with_eval("run", settings);
      run_infer(config("run", settings), options, folder("valid.src"), folder("translations"));
      run_score(config("run", settings), options, {folder("valid.src"), folder("valid.tgt")}, folder("scores"));
    } catch (const UserError&) {
      return "";
    }
    std::set<std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder("run"))) {
      if (entry.path().filename() == "model.bin") files.insert(std::to_string(entry.file_size()));
      if (!entry.path().filename().string().starts_with("events")) files.insert(entry.path());
    }
    const Json state = Json::parse(open_checkpoint(folder("run")).training_state);
    return fmt::format("{} {} {} {}", fmt::join(files, " "), state["evaluations"].dump(),
                       fmt::join(series("run", "train", "step"), " "),
                       saved("run") + read_file(folder("translations")) + read_file(folder("scores")));
  }
};

// The flags and the keys of `data` name files, and end_to_end/test_opennmt_workflow.py follows those.
TEST_F(OpenNmtKeys, ThatWorkChangeWhatARunDoes) {
  // The first promise lets these change no result. The tests of the search and of recovery follow them.
  const std::regex only_for_memory(R"((eval|infer|score)\.batch_.*|train\.batch_size_autotune_.*)");
  // These need a model that has learnt something, and end_to_end/test_decoding.py has one.
  const std::regex for_a_trained_model(R"(params\.(length_penalty|coverage_penalty|replace_unknown_target))");
  const Settings common = {"model={num_layers: 1, dropout: 0}", "params.label_smoothing=0", "infer.with_scores=false",
                           "train={max_step: 10, batch_size: 60, effective_batch_size: 200}"};
  std::vector<Settings> bases = {
      common + Settings{"params={decay_type: NoamDecay, learning_rate: 0.05, decay_params: {warmup_steps: 2}}",
                        "params.minimum_decoding_length=5", "train.maximum_features_length=6"},
      common +
          Settings{"params={optimizer: Muon, decay_type: RsqrtDecay, decay_params: {warmup_steps: 2}, beam_width: 1, "
                   "sampling_topk: 3}",
                   "train.maximum_labels_length=6",
                   "train={batch_type: examples, batch_size: 5, effective_batch_size: null, save_checkpoints_steps: 1}",
                   "eval={steps: 1, scorers: [chrf, bleu], export_on_best: loss, export_format: ctranslate2_float16, "
                   "max_exports_to_keep: 1, save_eval_predictions: false}"}};
  bases.push_back(bases[1] + Settings{"eval.export_format=checkpoint"});  // The table has every format.
  const std::vector<std::string> outcomes = {outcome_of(bases[0]), outcome_of(bases[1]), outcome_of(bases[2])};
  ASSERT_TRUE(outcome_of(bases[0]) == outcomes[0] && std::ranges::count(outcomes, "") == 0);
  int tried = 0;
  for (const auto& [item, treatment] : items_of_table()) {
    const std::string key = item.substr(0, item.find(": "));
    if (treatment != "Works" || key == item || key == "auto_config" || key.starts_with("data.") ||
        std::regex_match(key, only_for_memory) || std::regex_match(key, for_a_trained_model))
      continue;
    const Settings setting = {key + "=" + item.substr(key.size() + 2)};
    const auto changes = [&](size_t base) {
      const std::string outcome = outcome_of(bases[base] + setting);
      return !outcome.empty() && outcome != outcomes[base];
    };
    EXPECT_TRUE(changes(0) || changes(1) || changes(2)) << item;
    ++tried;
  }
  EXPECT_GT(tried, 40);
}

TEST(OpenNmtTable, ListsEveryForeignKey) {
  const std::string page = read_file(kPage);
  for (const std::string& key : foreign_keys()) EXPECT_NE(page.find("`" + key + ": "), std::string::npos) << key;
}

}  // namespace
}  // namespace nmt
