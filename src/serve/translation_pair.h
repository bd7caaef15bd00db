#pragma once

#include <span>

#include "io/translation_unit.h"
#include "segments/assessment.h"

// How OPUS-CAT's plug-ins get a segment's tags back.
namespace nmt::opus_cat {

// Trados's writes its tags as the words PLACEHOLDER, TAGPAIRSTART and TAGPAIREND, and looks for those in the answer.
MarkedText with_tag_words_as_codes(std::string_view input);
std::string with_codes_as_tag_words(const MarkedText& translation);

// memoQ's sends none, and places them by the words of both sides and their alignment. These are those fields of a
// TranslationPair. Without `links`, the words are aligned in their order.
Json describe_alignment(std::string_view source, std::string_view translation, std::span<const Link> links);

}  // namespace nmt::opus_cat
