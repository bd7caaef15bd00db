#include "report/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/log.h"
#include "base/units.h"

namespace nmt::html {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --rule: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; }
h1, p, li, .texts td { overflow-wrap: anywhere; }
h2 { font-size: 1.2em; margin: 1.8em 0 .4em; }
p, ul { max-width: 50em; }
summary { margin-top: 1.4em; font-weight: bold; cursor: pointer; }
pre { padding: .6em; background: #8882; white-space: pre-wrap; overflow-wrap: anywhere; user-select: all; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)); gap: 1.4em; }
figure { margin: 0; }
figcaption span { margin-left: .9em; white-space: nowrap; font-size: .9em; }
figure.number { order: 1; }
figure p { margin: 0; font-size: 1.5em; }
svg { width: 100%; font-size: 11px; }
svg text { fill: currentColor; }
svg line { stroke: var(--rule); }
.table { overflow-x: auto; }
table { border-collapse: collapse; }
th, td { padding: .3em 1.2em .3em 0; border-bottom: 1px solid var(--rule); text-align: start; vertical-align: top; }
.texts { width: 100%; table-layout: fixed; }
.texts td { white-space: pre-wrap; }
@media (max-width: 640px) {
  .texts tr:first-child { display: none; }
  .texts tr { display: block; padding: .5em 0; border-bottom: 1px solid var(--rule); }
  .texts td { display: block; padding: .1em 0; border: 0; }
  .texts td::before { content: attr(data-heading); display: block; font-size: .8em; opacity: .65; }
}
)";

constexpr std::array kColours = {"#888888", "#2f7ed8", "#e07b00", "#1a9e77", "#c2549d",
                                 "#8a6fdf", "#d64545", "#a0892c", "#17a2b8", "#96603d"};
constexpr size_t kMostPoints = 400;
constexpr size_t kMostDots = 40;

// Maps values to pixels. Its ends are whole ticks.
struct Axis {
  Axis(double lowest, double highest, double first_pixel, double last_pixel, double least_tick)
      : from(first_pixel), to(last_pixel) {
    const double rough = (highest > lowest ? highest - lowest : std::max(std::abs(highest), 1e-9)) / 5;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    tick = std::max(least_tick, decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2));
    first = std::floor(lowest / tick);
    ticks = std::max(1, static_cast<int>(std::ceil(highest / tick) - first));
  }
  double value(int index) const { return (first + index) * tick; }
  double pixel(double at) const { return from + (to - from) * (at / tick - first) / ticks; }

  double from;
  double to;
  double tick;
  double first;
  int ticks;
};

std::string tick_label(double value) {
  if (std::abs(value) >= 1e6) return fmt::format("{:.4g}M", value / 1e6);
  return std::abs(value) >= 1e4 ? fmt::format("{:.4g}k", value / 1e3) : fmt::format("{:.4g}", value);
}

// Means of neighbours, so that a long run's page stays small.
std::vector<Point> thinned(const std::vector<Point>& points) {
  const size_t stride = (points.size() + kMostPoints - 1) / kMostPoints;
  std::vector<Point> kept;
  for (size_t first = 0; first < points.size(); first += stride) {
    const size_t end = std::min(first + stride, points.size());
    Point& mean = kept.emplace_back(Point{points[end - 1].step});
    for (size_t i = first; i < end; ++i) mean.value += points[i].value / static_cast<double>(end - first);
  }
  return kept;
}

const char* colour_of(const Series& series) {
  return kColours[series.colour == 0 ? 0 : 1 + (series.colour - 1) % (kColours.size() - 1)];
}

std::pair<double, double> range_of(const Series& series) {
  const auto [lowest, highest] = std::ranges::minmax(series.points, {}, &Point::value);
  return {lowest.value, highest.value};
}

// The axis starts at zero, so such a line would rise or fall by about five pixels at most.
bool is_flat(const Series& series) {
  const auto [lowest, highest] = range_of(series);
  return highest - lowest <= 0.03 * std::abs(highest);
}

std::string number(double value) {
  const bool is_count = std::abs(value) >= 1000 && std::abs(value) < 1e15;
  return is_count ? format_count(std::llround(value)) : fmt::format("{:.4g}", value);
}

std::string numbers(std::string_view title, const std::vector<Series>& series) {
  std::string lines;
  for (const Series& each : series) {
    const auto [lowest, highest] = range_of(each);
    const std::string low = number(lowest);
    const std::string high = number(highest);
    lines += fmt::format(R"(<p style="color:{}">{}{}</p>)", each.name.empty() ? "inherit" : colour_of(each),
                         each.name.empty() ? "" : escape(each.name) + ": ",
                         low == high ? low : fmt::format("between {} and {}", low, high));
  }
  return fmt::format("<figure class=\"number\"><figcaption><b>{}</b></figcaption>{}</figure>\n", escape(title), lines);
}

std::string table_with(bool holds_texts, const std::vector<std::string>& headings, const Rows& rows) {
  if (rows.empty()) return "";
  std::string html = fmt::format(R"(<div class="table"><table{}><tr>)", holds_texts ? R"( class="texts")" : "");
  for (const std::string& heading : headings) html += fmt::format("<th>{}</th>", escape(heading));
  for (const auto& row : rows) {
    html += "</tr>\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += holds_texts ? fmt::format(R"(<td dir="auto" data-heading="{}">)", escape(headings.at(i))) : "<td>";
      html += escape(row[i]) + "</td>";
    }
  }
  return html + "</tr></table></div>\n";
}

std::string grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (int i = 0; i <= y.ticks; ++i) {
    svg += fmt::format(
        R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{2:.1f}" dy="4" text-anchor="end">{4}</text>)",
        x.from, x.to, y.pixel(y.value(i)), x.from - 6, tick_label(y.value(i)));
  }
  for (int i = 0; i <= x.ticks; ++i) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x.pixel(x.value(i)), y.from + 16,
                       tick_label(x.value(i)));
  }
  return svg + fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">step</text>)", (x.from + x.to) / 2, y.from + 30);
}

std::string curve(const std::vector<Point>& points, const Axis& x, const Axis& y, const char* colour) {
  std::string corners;
  std::string dots;
  for (const auto& [step, value] : points) {
    corners += fmt::format("{:.1f},{:.1f} ", x.pixel(step), y.pixel(value));
    if (points.size() > kMostDots) continue;
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5" fill="{}"><title>step {}: {:.5g}</title></circle>)",
                        x.pixel(step), y.pixel(value), colour, step, value);
  }
  return fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.5"/>{})", corners, colour, dots);
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : log::escape_controls(text)) {
    escaped += std::string_view("&<>\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                                 : fmt::format("&#{};", int{letter});
  }
  return escaped;
}

std::string paragraph(std::string_view text) { return fmt::format("<p>{}</p>\n", escape(text)); }

std::string command(std::string_view text) { return fmt::format("<pre>{}</pre>\n", escape(text)); }

std::string table(const std::vector<std::string>& headings, const Rows& rows) {
  return table_with(false, headings, rows);
}

std::string table_of_texts(const std::vector<std::string>& headings, const Rows& rows) {
  return table_with(true, headings, rows);
}

std::string list(const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += fmt::format("<li>{}</li>\n", escape(item));
  return items.empty() ? "" : "<ul>" + html + "</ul>\n";
}

std::string section(std::string_view title, std::string_view body) {
  return body.empty() ? "" : fmt::format("<h2>{}</h2>\n{}", escape(title), body);
}

std::string folded(std::string_view title, std::string_view body) {
  return body.empty() ? "" : fmt::format("<details><summary>{}</summary>\n{}</details>\n", escape(title), body);
}

std::string side_by_side(std::string_view charts) {
  return charts.empty() ? "" : fmt::format("<div class=\"charts\">\n{}</div>\n", charts);
}

std::string chart(std::string_view title, std::vector<Series> series) {
  std::erase_if(series, [](const Series& each) { return each.points.empty(); });
  if (series.empty()) return "";
  if (std::ranges::all_of(series, is_flat)) return numbers(title, series);
  std::vector<Point> all;
  for (Series& each : series) {
    each.points = thinned(each.points);
    all.insert(all.end(), each.points.begin(), each.points.end());
  }
  const Axis x(0, std::ranges::max(all, {}, &Point::step).step, 52, 362, 1);
  const Axis y(std::min(0.0, std::ranges::min(all, {}, &Point::value).value),
               std::ranges::max(all, {}, &Point::value).value, 186, 10, 0);
  std::string legend;
  std::string curves;
  for (const Series& each : series) {
    if (!each.name.empty())
      legend += fmt::format(R"(<span style="color:{}">&#9679; {}</span> )", colour_of(each), escape(each.name));
    curves += curve(each.points, x, y, colour_of(each));
  }
  return fmt::format(
      R"(<figure><figcaption><b>{0}</b>{1}</figcaption><svg viewBox="0 0 380 220" role="img" aria-label="{0}">{2}{3}</svg></figure>)"
      "\n",
      escape(title), legend, grid(x, y), curves);
}

std::string page(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}</html>
)",
                     escape(title), kStyle, body);
}

}  // namespace nmt::html
