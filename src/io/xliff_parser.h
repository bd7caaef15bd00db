#pragma once

#include "io/xliff_content.h"

namespace nmt {

// What a unit inherits from the elements around it.
struct XliffScope {
  std::string source_language;
  std::string target_language;
  bool is_for_translation = true;
  bool is_merged = false;  // Its units were translated together, so that no target belongs to one source.
  bool has_phrase_tags = false;
  bool keeps_spaces = false;

  XliffScope inside(const XmlNode& element) const;
};

// Symfony and Xcode write a key, such as login.title, as the source of a message that has no other.
bool is_own_key(const XmlNode& unit, const std::string& source);

// One for each segment of a <trans-unit> or a <unit>. `natives` has the codes that the file's header defines.
std::vector<TranslationUnit> parse_xliff_unit(const XmlNode& element, const XliffScope& around,
                                              const NativeCodes& natives);

}  // namespace nmt
