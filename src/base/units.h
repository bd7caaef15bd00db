#pragma once

#include <fmt/ranges.h>

#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

namespace nmt {

constexpr int64_t kMiB = int64_t{1} << 20;
constexpr int64_t kGiB = int64_t{1} << 30;

constexpr int64_t divide_rounding_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

// 0 of 0 is 0.
constexpr double ratio(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole > 0 ? whole : 1);
}

// "2GiB", "1.5 GB", "600M" (a lone letter is binary), or a number of bytes.
std::optional<int64_t> parse_bytes(std::string_view text);

// "15m", "1h30m", "2 days", or a number of seconds.
std::optional<double> parse_seconds(std::string_view text);

// "2 epochs", "0.5epoch".
std::optional<double> parse_epochs(std::string_view text);

std::string format_bytes(int64_t bytes);
std::string format_seconds(double seconds);
std::string format_count(int64_t count);                     // 12,345
std::string count_of(int64_t count, std::string_view noun);  // 1 line, 12,345 lines

// A stretch of training, in updates or in passes over the corpus.
struct Period {
  double amount = 0;
  bool in_epochs = false;
};

// Such as "a, b and more".
std::string list_first(const auto& items, size_t most) {
  return fmt::format("{}{}", fmt::join(items | std::views::take(most), ", "), items.size() > most ? " and more" : "");
}

}  // namespace nmt
