#pragma once

#include <set>
#include <string>

namespace nmt {

// The words that decide whether a full stop ends a sentence. None has its final stop.
struct StopRules {
  using Words = std::set<std::string, std::less<>>;

  Words titles;               // A sentence never ends with these, such as Dr and e.g.
  Words abbreviations;        // It ends with one of these only before an opener.
  Words openers;              // With a capital, these hardly stand anywhere but at the start of a sentence.
  bool has_ordinals = false;  // Written with a stop, as in "am 9. April".
};

// Those of all the listed languages together, if `language` is empty or not among them.
StopRules stop_rules_of(const std::string& language);

}  // namespace nmt
