#include "base/units.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

namespace nmt {
namespace {

using UnitTable = std::map<std::string, double>;

// Sums terms of the form NUMBER UNIT. Units are matched in lower case.
std::optional<double> parse_quantity(std::string_view text, const UnitTable& units) {
  const char* cursor = text.data();
  const char* const end = cursor + text.size();
  const auto skip_spaces = [&] {
    while (cursor != end && *cursor == ' ') ++cursor;
  };
  std::optional<double> total;
  for (skip_spaces(); cursor != end; skip_spaces()) {
    double number = 0;
    const auto parsed = std::from_chars(cursor, end, number);
    if (parsed.ec != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
    cursor = parsed.ptr;
    skip_spaces();
    std::string name;
    while (cursor != end && std::isalpha(static_cast<uint8_t>(*cursor)) != 0) {
      name += static_cast<char>(std::tolower(*cursor++));
    }
    const auto unit = units.find(name);
    if (unit == units.end() || (name.empty() && (total || cursor != end))) return std::nullopt;
    total = total.value_or(0) + number * unit->second;
  }
  return total;
}

}  // namespace

std::optional<int64_t> parse_bytes(std::string_view text) {
  const UnitTable units = {{"", 1},         {"b", 1},        {"kb", 1e3},     {"mb", 1e6},    {"gb", 1e9},
                           {"tb", 1e12},    {"k", 0x1p10},   {"m", 0x1p20},   {"g", 0x1p30},  {"t", 0x1p40},
                           {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const auto bytes = parse_quantity(text, units);
  if (!bytes || *bytes > 0x1p50) return std::nullopt;
  return std::llround(*bytes);
}

std::optional<double> parse_seconds(std::string_view text) {
  const UnitTable units = {{"", 1},        {"s", 1},        {"sec", 1},     {"second", 1},   {"seconds", 1},
                           {"m", 60},      {"min", 60},     {"minute", 60}, {"minutes", 60}, {"h", 3600},
                           {"hour", 3600}, {"hours", 3600}, {"d", 86400},   {"day", 86400},  {"days", 86400}};
  return parse_quantity(text, units);
}

std::optional<double> parse_epochs(std::string_view text) {
  return parse_quantity(text, {{"epoch", 1}, {"epochs", 1}});
}

std::string format_bytes(int64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (bytes >= kGiB) return fmt::format("{:.2f} GiB", value / kGiB);
  if (bytes >= kMiB) return fmt::format("{:.1f} MiB", value / kMiB);
  return bytes >= 1024 ? fmt::format("{:.1f} KiB", value / 1024) : fmt::format("{} bytes", bytes);
}

std::string format_seconds(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f}s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d{:02}h", whole / 86400, whole / 3600 % 24);
}

std::string format_count(int64_t count) {
  std::string digits = std::to_string(count);
  const int64_t first_digit = count < 0 ? 1 : 0;
  for (int64_t i = std::ssize(digits) - 3; i > first_digit; i -= 3) digits.insert(i, ",");
  return digits;
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

}  // namespace nmt
