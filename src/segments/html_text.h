#pragma once

#include <string>

namespace nmt {

// Entities for letters and apostrophes become those, outside tags, since a model would garble a word that has one.
std::string with_letters_for_entities(std::string_view html);

// A memory's translation of `source`, which is HTML. Its & and < are text, but for entities and the source's tags.
std::string escaped_as_html(std::string_view translation, std::string_view source);

}  // namespace nmt
