#include "report/run_report.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <span>

#include "base/log.h"
#include "base/units.h"
#include "report/html.h"
#include "scoring/metrics.h"

namespace nmt {
namespace {

using Rows = std::vector<std::vector<std::string>>;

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

}  // namespace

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
  const Path path = model_dir_.path() / "metrics.jsonl";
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

std::string RunReport::charts() {
  const std::vector<Json>& train = by_kind_["train"].spread;
  const auto for_each_set = [&](const std::string& metric, std::vector<html::Series> series = {}) {
    for (const auto& [set, events] : evaluations_) series.push_back({set, points_of(events.spread, metric)});
    return series;
  };
  std::string charts = html::chart("Loss", for_each_set("loss", {{"training", points_of(train, "loss")}}));
  for (const std::string& scorer : kScorerNames)
    charts += html::chart(metric_title(scorer, scoring_), for_each_set(scorer));
  charts += html::chart("Learning rate", {{"", points_of(train, "learning_rate")}});
  charts += html::chart("Target tokens a second", {{"", points_of(train, "target_tokens", 1, "seconds")}});
  charts += html::chart("Memory, MiB", {{"peak", points_of(train, "peak_bytes", kMiB)},
                                        {"limit", points_of(train, "limit_bytes", kMiB)}});
  charts += html::chart("Batch size", {{"", points_of(train, "batch_size")}});
  return "<div class=\"charts\">\n" + charts + "</div>\n";
}

// The latest events. `columns` holds headings and fields; one that no event has is left out.
std::string RunReport::table(std::string title, const std::string& kind,
                             const std::vector<std::pair<std::string, std::string>>& columns) {
  const Events& events = by_kind_[kind];
  const std::deque<Json>& shown = events.latest;
  if (std::ssize(shown) < events.count) title += fmt::format(": the last {} of {}", shown.size(), events.count);
  std::vector<std::string> headings;
  Rows rows(shown.size());
  for (const auto& [heading, name] : columns) {
    if (std::ranges::none_of(shown, [&](const Json& event) { return event.contains(name); })) continue;
    headings.push_back(heading);
    for (size_t i = 0; i < shown.size(); ++i) rows[i].push_back(cell_of(shown[i], name));
  }
  return html::table(title, headings, rows);
}

std::string RunReport::tables() {
  std::vector<std::pair<std::string, std::string>> scores = {{"Step", "step"}, {"Set", "set"}, {"Loss", "loss"}};
  for (const std::string& scorer : kScorerNames) scores.emplace_back(metric_title(scorer, scoring_), scorer);
  const std::string recoveries = table("Recoveries from running out of memory", "oom",
                                       {{"Step", "step"},
                                        {"Worker", "worker"},
                                        {"Phase", "phase"},
                                        {"Batch size", "batch_size"},
                                        {"Redone with", "new_batch_size"}});
  return table("Evaluations", "eval", scores) +
         table("The search's trials", "autotune_trial",
               {{"For step", "step"},
                {"Worker", "worker"},
                {"Batch size", "batch_size"},
                {"Fits", "fits"},
                {"Peak", "peak_bytes"},
                {"Recomputing", "recompute"},
                {"Seconds", "seconds"}}) +
         (recoveries.empty() ? "<h2>Recoveries</h2>\n<p>Memory never ran out.</p>\n" : recoveries) +
         table("Updates skipped for overflow", "overflow", {{"Step", "step"}, {"New loss scale", "new_loss_scale"}});
}

void RunReport::refresh(const std::string& summary, const std::vector<SampleTranslation>& samples) {
  try {
    read_new_events();
    Rows rows;
    for (const auto& [source, translation, reference] : samples) rows.push_back({source, translation, reference});
    const std::string body = fmt::format("<p>{}</p>\n", html::escape(summary)) + charts() +
                             html::table("Sample translations", {"Source", "Translation", "Reference"}, rows) +
                             tables();
    const Path model_dir = model_dir_.path();
    replace_file(model_dir / "report.html", html::page(model_dir.string(), body));
  } catch (const std::exception& error) {
    log::warning("report.html was not written: {}", error.what());
  }
}

}  // namespace nmt
