#pragma once

#include <string>
#include <string_view>
#include <vector>

// The parts of a page without scripts. A `body` and `charts` are made of such parts. Every other argument is text, and
// stays text.
namespace nmt::html {

std::string escape(std::string_view text);

std::string paragraph(std::string_view text);
std::string command(std::string_view text);  // One click selects all of it.

using Rows = std::vector<std::vector<std::string>>;

// These four are empty if they have nothing to show. On a phone, a table of texts has its cells below each other.
std::string table(const std::vector<std::string>& headings, const Rows& rows);
std::string table_of_texts(const std::vector<std::string>& headings, const Rows& rows);
std::string list(const std::vector<std::string>& items);
std::string section(std::string_view title, std::string_view body);

// Closed until its title is clicked.
std::string folded(std::string_view title, std::string_view body);

struct Point {
  double step = 0;
  double value = 0;
};

struct Series {
  std::string name;
  std::vector<Point> points;
  size_t colour = 0;  // 0 is grey.
};

// A line chart over the steps, or just the numbers if every line would be flat. Empty if there are no points.
std::string chart(std::string_view title, std::vector<Series> series);
std::string side_by_side(std::string_view charts);

std::string page(std::string_view title, std::string_view body);

}  // namespace nmt::html
