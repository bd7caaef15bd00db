#include "report/run_report.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "base/log.h"
#include "base/units.h"
#include "clean/summary.h"
#include "report/html.h"
#include "run/model_dir.h"
#include "scoring/metrics.h"

namespace nmt {
namespace {

constexpr size_t kMostRows = 30;
constexpr size_t kMostEventsKept = 1600;

std::optional<double> number_in(const Json& event, const std::string& name) {
  return event.contains(name) && event[name].is_number() ? std::optional(event[name].get<double>()) : std::nullopt;
}

// Of `name`, divided by the field `per` if given, and by `unit`.
std::vector<html::Point> points_of(const std::vector<Json>& events, const std::string& name, double unit = 1,
                                   const char* per = nullptr) {
  std::vector<html::Point> points;
  for (const Json& event : events) {
    const auto value = number_in(event, name);
    const double divisor = unit * (per == nullptr ? 1 : number_in(event, per).value_or(0));
    if (value && divisor > 0) points.push_back({number_in(event, "step").value_or(0), *value / divisor});
  }
  return points;
}

std::string cell_of(const Json& event, const std::string& name) {
  if (!event.contains(name)) return "";
  const Json& value = event[name];
  if (value.is_boolean()) return value == true ? "yes" : "no";
  if (value.is_number_integer()) return name.ends_with("_bytes") ? format_bytes(value) : format_count(value);
  if (value.is_number()) return fmt::format("{:.{}f}", value.get<double>(), name == "loss" ? 3 : 2);
  return value.is_string() ? value.get<std::string>() : "";
}

// A column that no event has is left out.
std::string table_of(const std::deque<Json>& events, const std::vector<std::pair<std::string, std::string>>& columns) {
  std::vector<std::string> headings;
  html::Rows rows(events.size());
  for (const auto& [heading, name] : columns) {
    if (std::ranges::none_of(events, [&](const Json& event) { return event.contains(name); })) continue;
    headings.push_back(heading);
    for (size_t i = 0; i < events.size(); ++i) rows[i].push_back(cell_of(events[i], name));
  }
  return html::table(headings, rows);
}

std::string table_of(const std::vector<SampleTranslation>& samples) {
  html::Rows rows;
  for (const auto& [source, translation, reference] : samples) rows.push_back({source, translation, reference});
  return html::table_of_texts({"Source", "Translation", "Reference"}, rows);
}

std::string table_of(std::span<const TermScore::Missed> terms) {
  html::Rows rows;
  for (const auto& [source, translation, missed, found] : terms.first(std::min(terms.size(), kMostRows)))
    rows.push_back({source, translation, fmt::format("{} of {}", missed, found)});
  return html::table_of_texts({"Term", "Translation", "Missed"}, rows);
}

std::string next_steps(const Outcome& outcome) {
  const auto step = [](const char* purpose, const std::string& command) {
    return command.empty() ? "" : html::paragraph(purpose) + html::command(command);
  };
  return step("To translate a file, run this in the folder where you started the training:", outcome.translate) +
         step("To export the model for CTranslate2:", outcome.export_model) + step("To go on training:", outcome.go_on);
}

std::string memory_table(const MemoryUse& memory) {
  if (memory.peak == 0) return "";
  html::Rows rows;
  const auto add = [&](const char* use, int64_t bytes) {
    bytes = std::max<int64_t>(0, bytes);
    rows.push_back({use, format_bytes(bytes), fmt::format("{}%", (100 * bytes + memory.limit / 2) / memory.limit)});
  };
  add("The weights", memory.weights);
  add("Their gradients", memory.gradients);
  add("The optimizer's state and any moving average", memory.optimizer);
  add("The sentences of a micro-batch, at the peak",
      memory.peak - memory.weights - memory.gradients - memory.optimizer);
  add("Unused", memory.limit - memory.peak);
  if (memory.offloaded > 0) rows.push_back({"Offloaded to RAM", format_bytes(memory.offloaded), ""});
  return html::table({"Use", "Size", "Of the limit"}, rows);
}

std::string cleaning_of(const std::vector<ParallelFiles>& corpora) {
  std::string body;
  std::set<Path> folders;  // Each has one summary.
  for (const ParallelFiles& files : corpora) {
    const auto summary = CleaningSummary::beside(files);
    if (!summary || !folders.insert(files.source.parent_path()).second) continue;
    html::Rows rows;
    for (const auto& [count, description, source, target] : summary->reasons_by_count())
      rows.push_back({fmt::format("{} {}", format_count(count), description), source, target});
    body += html::paragraph(
                fmt::format("In '{}', {}.", absolute(files.source).parent_path().string(), summary->headline())) +
            html::table_of_texts({"Pairs", "Source of an example", "Its target"}, rows);
    for (const std::string& note : summary->notes) body += html::paragraph("Note: " + note);
  }
  return body;
}

}  // namespace

RunReport::RunReport(Folder model_dir, const EvalConfig& eval, const std::vector<ParallelFiles>& corpora)
    : model_dir_(std::move(model_dir)),
      scoring_(eval.main_scoring),
      scorers_(kScorerNames.begin(), kScorerNames.end()),
      cleaning_(cleaning_of(corpora)) {
  if (eval.external_scorer) scorers_.push_back(eval.external_scorer->name);
}

void RunReport::Events::add(const Json& event) {
  latest.push_back(event);
  if (latest.size() > kMostRows) latest.pop_front();
  if (count > 0 && (count - 1) % stride != 0) spread.pop_back();
  if (count++ % stride == 0 && spread.size() == kMostEventsKept) {
    for (size_t i = 1; i < kMostEventsKept / 2; ++i) spread[i] = std::move(spread[2 * i]);
    spread.resize(kMostEventsKept / 2);
    stride *= 2;
  }
  spread.push_back(event);
}

void RunReport::read_new_events() {
  const Path path = model_dir_.path() / kMetricsFile;
  if (!is_regular_file(path)) return;
  std::ifstream file(path);
  file.seekg(bytes_read_);
  for (std::string line; std::getline(file, line) && !file.eof(); bytes_read_ += std::ssize(line) + 1) {
    const Json event = parse_json(line);
    if (!event.contains("event") || !event["event"].is_string()) continue;
    by_kind_[event["event"]].add(event);
    if (event["event"] == "eval") evaluations_[cell_of(event, "set")].add(event);
  }
}

RunReport::Columns RunReport::score_columns() const {
  Columns columns = {{"Step", "step"}, {"Set", "set"}};
  for (const std::string& scorer : scorers_) columns.emplace_back(metric_title(scorer, scoring_), scorer);
  columns.emplace_back("Loss", "loss");
  return columns;
}

// Of each set at the best step, and at step 0 for a model that started from another.
std::string RunReport::scores(int64_t best_step) {
  std::deque<Json> shown;
  std::set<std::string> signatures;
  for (const auto& [set, events] : evaluations_) {
    for (const int64_t step : std::set<int64_t>{0, best_step}) {
      const auto is_wanted = [&](const Json& event) { return number_in(event, "step") == static_cast<double>(step); };
      if (const auto found = std::ranges::find_if(events.latest, is_wanted); found != events.latest.end()) {
        shown.push_back(*found);
      } else if (const auto older = std::ranges::find_if(events.spread, is_wanted); older != events.spread.end()) {
        shown.push_back(*older);
      }
    }
  }
  for (const Json& event : shown) {
    for (const std::string& scorer : scorers_) {
      const std::string signature = cell_of(event, scorer + "_signature");
      if (!signature.empty()) signatures.insert(fmt::format("{}: {}", metric_title(scorer, scoring_), signature));
    }
  }
  return table_of(shown, score_columns()) +
         (signatures.empty() ? ""
                             : html::paragraph("Compare a score only with one of the same text and the same signature, "
                                               "in which \"tok\" is the tokenizer.")) +
         html::list({signatures.begin(), signatures.end()});
}

std::string RunReport::translations(const Review& review, bool names_set) const {
  if (review.first.empty()) return "";
  const std::string of_set = names_set ? fmt::format(" of the set '{}'", review.set) : "";
  const auto with_note = [](const std::string& note, const std::string& table) {
    return table.empty() ? "" : html::paragraph(note) + table;
  };
  html::Rows lengths;
  for (const LengthGroup& group : review.by_length) {
    lengths.push_back({fmt::format("{} to {}", format_count(group.shortest), format_count(group.longest)),
                       format_count(group.lines), fmt::format("{:.2f}", group.bleu)});
  }
  const std::string bleu = metric_title("bleu", scoring_);
  return html::section("Sample translations" + of_set,
                       with_note(fmt::format("These are the first lines, translated at step {}.", review.step),
                                 table_of(review.first))) +
         html::section("The worst translations" + of_set,
                       with_note("These share the least with their references. A wrong reference shows up here too.",
                                 table_of(review.worst))) +
         html::section("The terms that are missed most", table_of(review.missed_terms)) +
         html::section(fmt::format("{} by sentence length", bleu),
                       html::table({"Characters in the source", "Lines", bleu}, lengths));
}

std::string RunReport::charts() {
  const std::vector<Json>& train = by_kind_["train"].spread;
  const auto for_each_set = [&](const std::string& metric, std::vector<html::Series> series = {}) {
    size_t colour = 0;
    for (const auto& [set, events] : evaluations_) series.push_back({set, points_of(events.spread, metric), ++colour});
    return series;
  };
  std::string charts;
  for (const std::string& scorer : scorers_)
    charts += html::chart(metric_title(scorer, scoring_), for_each_set(scorer));
  charts += html::chart("Loss", for_each_set("loss", {{"training", points_of(train, "loss")}}));
  charts += html::chart("Learning rate", {{"", points_of(train, "learning_rate")}});
  charts += html::chart("Target tokens a second", {{"", points_of(train, "target_tokens", 1, "seconds")}});
  charts += html::chart("Peak memory, MiB", {{"", points_of(train, "peak_bytes", kMiB)}});
  charts += html::chart("Batch size", {{"", points_of(train, "batch_size")}});
  return html::side_by_side(charts);
}

std::string RunReport::latest(std::string title, const std::string& kind, const Columns& columns) {
  const Events& events = by_kind_[kind];
  if (std::ssize(events.latest) < events.count)
    title += fmt::format(": the last {} of {}", events.latest.size(), events.count);
  return html::folded(title, table_of(events.latest, columns));
}

std::string RunReport::details() {
  return latest("Evaluations", "eval", score_columns()) +
         latest("Trials of the search for a batch size", "autotune_trial",
                {{"For step", "step"},
                 {"Worker", "worker"},
                 {"Batch size", "batch_size"},
                 {"Fits", "fits"},
                 {"Peak", "peak_bytes"},
                 {"Recomputing", "recompute"},
                 {"Seconds", "seconds"}}) +
         latest("Recoveries from running out of memory", "oom",
                {{"Step", "step"},
                 {"Worker", "worker"},
                 {"Phase", "phase"},
                 {"Batch size", "batch_size"},
                 {"Redone with", "new_batch_size"}}) +
         latest("Updates skipped for overflow", "overflow", {{"Step", "step"}, {"New loss scale", "new_loss_scale"}});
}

void RunReport::refresh(const Outcome& outcome, const std::vector<Review>& reviews, const MemoryUse& memory) {
  try {
    read_new_events();
    std::string body = html::paragraph(outcome.verdict.empty() ? "No checkpoint has been scored. For scores and sample "
                                                                 "translations, train with --with_eval."
                                                               : outcome.verdict);
    body += scores(outcome.best_step);
    body += html::section("What to do next", html::paragraph(outcome.position) + next_steps(outcome));
    for (const Review& review : reviews) {
      const std::string part = translations(review, reviews.size() > 1);
      body += &review == reviews.data() ? part
                                        : html::folded(fmt::format("Translations of the set '{}'", review.set), part);
    }
    body += html::section("Curves", charts());
    body += html::section("What cleaning left out", cleaning_);
    body += html::section("Warnings since training last started", html::list(log::first_warnings()));
    const int64_t recoveries = by_kind_["oom"].count;
    body += html::section(
        "What filled the memory",
        memory_table(memory) +
            html::paragraph(recoveries == 0
                                ? "Memory never ran out."
                                : fmt::format("Memory ran out {}. The work was redone, and nothing was lost.",
                                              count_of(recoveries, "time"))));
    body += html::section("Details", details());
    const Path model_dir = model_dir_.path();
    replace_file(model_dir / "report.html", html::page(model_dir.string(), body));
  } catch (const std::exception& error) {
    log::warning("report.html was not written: {}", error.what());
  }
}

}  // namespace nmt
