#pragma once

#include <algorithm>

#include "data/validation_set.h"
#include "scoring/references.h"
#include "text/text_codec.h"

namespace nmt {

// As an evaluation scores against them: without tags, if the set has any.
inline References references_of(const ValidationSet& set, const TextCodec& codec) {
  const TagRemover tags(codec.masker, codec.inline_tags());
  const auto has_tags = [&](const Lines& lines) {
    return std::ranges::any_of(lines, [&](const std::string& line) { return tags.has_tags(line); });
  };
  return References(set.all_references(),
                    has_tags(set.sources) || has_tags(set.references) ? std::optional(tags) : std::nullopt);
}

}  // namespace nmt
