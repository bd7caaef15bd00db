#include "report/run_report.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>

#include "base/json.h"
#include "base/line_reader.h"
#include "base/log.h"
#include "base/units.h"
#include "report/html.h"
#include "text/metrics.h"

namespace nmt {
namespace {

using Events = std::map<std::string, std::vector<Json>>;  // By kind.
using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kMostRows = 30;

Events read_events(const Path& path) {
  Events events;
  if (!exists(path)) return events;
  LineReader reader(path);
  for (std::string line; reader.next(line);) {
    Json event = parse_json(line);
    if (event.contains("event") && event["event"].is_string()) events[event["event"]].push_back(std::move(event));
  }
  return events;
}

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

std::string charts_of(Events& events) {
  const std::vector<Json>& train = events["train"];
  std::map<std::string, std::vector<Json>> by_set;
  for (const Json& event : events["eval"]) by_set[event.value("set", "")].push_back(event);
  const auto for_each_set = [&](const std::string& metric, std::vector<html::Series> series = {}) {
    for (const auto& [set, evaluations] : by_set) series.push_back({set, points_of(evaluations, metric)});
    return series;
  };
  std::string charts = html::chart("Loss", for_each_set("loss", {{"training", points_of(train, "loss")}}));
  for (const std::string& scorer : kScorerNames) charts += html::chart(metric_title(scorer), for_each_set(scorer));
  charts += html::chart("Learning rate", {{"", points_of(train, "learning_rate")}});
  charts += html::chart("Target tokens a second", {{"", points_of(train, "target_tokens", 1, "seconds")}});
  charts += html::chart("Memory, MiB", {{"peak", points_of(train, "peak_bytes", kMiB)},
                                        {"limit", points_of(train, "limit_bytes", kMiB)}});
  charts += html::chart("Batch size", {{"", points_of(train, "batch_size")}});
  return "<div class=\"charts\">\n" + charts + "</div>\n";
}

std::string cell_of(const Json& event, const std::string& name) {
  if (!event.contains(name)) return "";
  const Json& value = event[name];
  if (value.is_boolean()) return value == true ? "yes" : "no";
  if (value.is_number_integer()) return name.ends_with("_bytes") ? format_bytes(value) : format_count(value);
  if (value.is_number()) return fmt::format("{:.{}f}", value.get<double>(), name == "loss" ? 3 : 2);
  return value.is_string() ? value.get<std::string>() : "";
}

// The latest events. `columns` holds headings and fields; one that no event has is left out.
std::string table_of(std::string title, const std::vector<Json>& events,
                     const std::vector<std::pair<std::string, std::string>>& columns) {
  const auto shown = std::span(events).last(std::min(events.size(), kMostRows));
  if (shown.size() < events.size()) title += fmt::format(": the last {} of {}", shown.size(), events.size());
  std::vector<std::string> headings;
  Rows rows(shown.size());
  for (const auto& [heading, name] : columns) {
    if (std::ranges::none_of(shown, [&](const Json& event) { return event.contains(name); })) continue;
    headings.push_back(heading);
    for (size_t i = 0; i < shown.size(); ++i) rows[i].push_back(cell_of(shown[i], name));
  }
  return html::table(title, headings, rows);
}

std::string tables_of(Events& events) {
  std::vector<std::pair<std::string, std::string>> scores = {{"Step", "step"}, {"Set", "set"}, {"Loss", "loss"}};
  for (const std::string& scorer : kScorerNames) scores.emplace_back(metric_title(scorer), scorer);
  const std::string recoveries = table_of("Recoveries from running out of memory", events["oom"],
                                          {{"Step", "step"},
                                           {"Worker", "worker"},
                                           {"Phase", "phase"},
                                           {"Batch size", "batch_size"},
                                           {"Redone with", "new_batch_size"}});
  return table_of("Evaluations", events["eval"], scores) +
         table_of("The search's trials", events["autotune_trial"],
                  {{"For step", "step"},
                   {"Worker", "worker"},
                   {"Batch size", "batch_size"},
                   {"Fits", "fits"},
                   {"Peak", "peak_bytes"},
                   {"Recomputing", "recompute"},
                   {"Seconds", "seconds"}}) +
         (recoveries.empty() ? "<h2>Recoveries</h2>\n<p>Memory never ran out.</p>\n" : recoveries) +
         table_of("Updates skipped for overflow", events["overflow"],
                  {{"Step", "step"}, {"New loss scale", "new_loss_scale"}});
}

}  // namespace

void write_run_report(const Path& model_dir, const std::string& summary,
                      const std::vector<SampleTranslation>& samples) {
  try {
    Events events = read_events(model_dir / "metrics.jsonl");
    Rows rows;
    for (const auto& [source, translation, reference] : samples) rows.push_back({source, translation, reference});
    const std::string body = fmt::format("<p>{}</p>\n", html::escape(summary)) + charts_of(events) +
                             html::table("Sample translations", {"Source", "Translation", "Reference"}, rows) +
                             tables_of(events);
    replace_file(model_dir / "report.html", html::page(model_dir.string(), body));
  } catch (const std::exception& error) {
    log::warning("report.html was not written: {}", error.what());
  }
}

}  // namespace nmt
