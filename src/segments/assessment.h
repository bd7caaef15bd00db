#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace nmt {

// Something in a translation that a person should look at.
struct Check {
  enum class Kind : uint8_t { kNumber, kTerm, kRepetition, kCopy, kOmission, kCodes, kVariable };

  Kind kind;
  std::string subject;  // The number, the term, the variable or the repeated words.

  std::string_view name() const;
  std::string message() const;
  bool operator==(const Check&) const = default;
};

struct UsedTerm {
  std::string source;
  std::string translation;
  bool is_there = true;
};

struct UsedMatch {
  std::string source;
  std::string translation;
  double closeness = 0;  // It is 1 also where only case, punctuation or tags differ.
  bool is_exact = false;
};

// How far a translation can be trusted, and what it was made with.
struct Assessment {
  double confidence = 1;  // From 0 to 1.
  size_t bytes = 0;       // Of the source that it is for. A sentence counts in a paragraph by these.
  std::vector<Check> checks;
  std::vector<UsedTerm> terms;
  std::optional<UsedMatch> match;  // Of several sentences', the closest.
  bool is_all_from_memory = true;

  // Of the next part of the same text.
  void add(const Assessment& part);
  void add(Check check);

  bool is_exact_match() const { return bytes > 0 && is_all_from_memory; }

  Json to_json() const;
  // For a translator's file, on one line.
  std::string to_note() const;
};

// Where a target token looked in the source. Each place is a share of its text's length, without the spaces.
struct Link {
  double source = 0;
  double target = 0;
};

// What a model made of one line.
struct LineAnswer {
  std::vector<std::string> texts;  // The best first.
  Assessment assessment;           // These two are of the best.
  std::vector<Link> links;
};

}  // namespace nmt
