#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nmt {

constexpr int kTypicalPlural = 5;  // Not 2, for which some languages have a form of its own.

// Which translation a PO file uses for `count` things, by its header's Plural-Forms, such as
// "nplurals=2; plural=n != 1;". Nothing if that is no formula. libgettextpo doesn't offer its own evaluation.
std::optional<int> plural_form_for(int count, std::string_view plural_forms);

// The usual Plural-Forms of a language. Empty if they are not known here.
std::string plural_forms_of(const std::string& language);

}  // namespace nmt
