#include "data/wording.h"

#include <unicode/uchar.h>

#include "base/random.h"
#include "base/utf8.h"
#include "text/protected_tokens.h"
#include "text/tag_remover.h"

namespace nmt {
namespace {

std::string without_any_placeholders(std::string_view line) {
  static const TagRemover kTags(Masker({"markup", "printf", "braces", "urls"}));
  if (const std::string tag = first_word(line); is_language_tag(tag)) line = utf8::trim(line).substr(tag.size());
  // Most lines have none of these signs, and the patterns take ten times as long as the rest.
  const bool may_have_some = line.find_first_of("<{%&@\\/") != std::string_view::npos ||
                             line.find("www.") != std::string_view::npos || line.find("｟") != std::string_view::npos;
  return may_have_some ? kTags.remove(std::string(line)) : std::string(line);
}

}  // namespace

uint64_t wording_of(std::string_view line) {
  const std::string text = utf8::normalized(without_any_placeholders(line));
  uint64_t key = 0;
  for (size_t position = 0; position < text.size();) {
    const auto letter = static_cast<UChar32>(utf8::next(text, position).value_or(U' '));
    if ((U_GET_GC_MASK(letter) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0)
      key = mix64(key ^ static_cast<uint64_t>(u_foldCase(letter, U_FOLD_CASE_DEFAULT)));
  }
  return key;
}

}  // namespace nmt
