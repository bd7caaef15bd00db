#include "segments/assessment.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "io/one_line.h"

namespace nmt {
namespace {

constexpr size_t kMostChecks = 20;

double to_thousandths(double value) { return std::round(1000 * value) / 1000; }

}  // namespace

std::string_view Check::name() const {
  constexpr std::array<std::string_view, 7> kNames = {"number",   "term",  "repetition", "copy",
                                                      "omission", "codes", "variable"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string Check::message() const {
  switch (kind) {
    case Kind::kNumber:
      return fmt::format("The number {} is not on both sides.", subject);
    case Kind::kTerm:
      return fmt::format("The glossary's '{}' is missing.", subject);
    case Kind::kRepetition:
      return fmt::format("'{}' is repeated.", subject);
    case Kind::kCopy:
      return "It is a copy of the source.";
    case Kind::kOmission:
      return "A part may be left out.";
    case Kind::kVariable:
      return fmt::format("The tag or variable {} is missing.", subject);
    case Kind::kCodes:
      return "The place of a tag or a variable is a guess.";
  }
  return "";
}

void Assessment::add(Check check) {
  if (checks.size() < kMostChecks && std::ranges::count(checks, check) == 0) checks.push_back(std::move(check));
}

void Assessment::add(const Assessment& part) {
  if (part.bytes == 0) return;
  bytes += part.bytes;
  confidence += (part.confidence - confidence) * static_cast<double>(part.bytes) / static_cast<double>(bytes);
  for (const Check& check : part.checks) add(check);
  terms.insert(terms.end(), part.terms.begin(), part.terms.end());
  if (part.match && (!match || part.match->closeness > match->closeness)) match = part.match;
  is_all_from_memory = is_all_from_memory && part.is_all_from_memory;
}

Json Assessment::to_json() const {
  Json all = {{"confidence", to_thousandths(confidence)},
              {"checks", Json::array()},
              {"terms", Json::array()},
              {"match", nullptr}};
  for (const Check& check : checks) all["checks"].push_back({{"kind", check.name()}, {"message", check.message()}});
  for (const auto& [source, translation, is_there] : terms)
    all["terms"].push_back({{"source", source}, {"translation", translation}, {"used", is_there}});
  if (match) {
    all["match"] = {{"source", match->source},
                    {"translation", match->translation},
                    {"closeness", to_thousandths(match->closeness)},
                    {"exact", match->is_exact}};
  }
  return all;
}

std::string Assessment::to_note() const {
  if (bytes == 0) return "Copied from the source, which has no words.";
  std::string note = is_all_from_memory ? "Exact match from the memory."
                                        : fmt::format("Machine translation, confidence {:.2f}.", confidence);
  for (const Check& check : checks) note += " " + check.message();
  return on_one_line(note);
}

}  // namespace nmt
