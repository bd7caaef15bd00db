#pragma once

#include <string>
#include <string_view>
#include <vector>

// The parts of a page without scripts. Every argument is text, and stays text.
namespace nmt::html {

std::string escape(std::string_view text);

// Empty if there are no rows.
std::string table(std::string_view title, const std::vector<std::string>& headings,
                  const std::vector<std::vector<std::string>>& rows);

struct Point {
  double step = 0;
  double value = 0;
};

struct Series {
  std::string name;
  std::vector<Point> points;
};

// A line chart over the steps. Empty if there are no points.
std::string chart(std::string_view title, std::vector<Series> series);

// `body` is made of the parts above.
std::string page(std::string_view title, std::string_view body);

}  // namespace nmt::html
