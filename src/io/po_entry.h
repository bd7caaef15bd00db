#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace nmt {

struct PoEntry {
  std::optional<std::string> context;
  std::string source;
  std::optional<std::string> plural_source;
  std::vector<std::string> translations;  // One for each plural form.
  bool is_fuzzy = false;
  bool is_obsolete = false;
  std::string fault;  // If there is one, the rest may be incomplete.

  bool is_header() const;
  // GNOME and KDE ask for the translators' names with a message.
  bool asks_for_credits() const;
  // Of a header. Empty if it is absent.
  std::string field(const char* name) const;
};

// Has libgettextpo parse one entry at a time. Given a whole file, it would drop repeated sources, and keep the halves
// of entries that have errors without saying which those are.
class PoEntryParser {
 public:
  PoEntryParser();
  ~PoEntryParser();
  PoEntryParser(const PoEntryParser&) = delete;
  PoEntryParser& operator=(const PoEntryParser&) = delete;

  PoEntry parse(std::string_view text);

 private:
  int descriptor_;  // Of a file in memory, since the library reads only by name.
  std::string name_;
};

}  // namespace nmt
