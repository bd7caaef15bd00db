#pragma once

#include <string>
#include <vector>

#include "spec/model_spec.h"

namespace nmt {

// A reason to distrust a result. The caller decides who hears of it, and in what words.
struct Notice {
  enum class Kind : uint8_t {
    // Of a prefix.
    kUntrainedPrefix,  // The model has others.
    kUnknownPrefix,
    kSpeltPrefix,
    kNoPrefix,  // Also of a line that has none typed.
    // Of what a line has.
    kUnknownTag,
    kUntrainedMarkup,
    kUntrainedPlaceholder,
    kStrangeToken,
    kUntrainedToken,
    // Of what was done with a line.
    kHalved,
    kUnfamiliarLength,
    kLostCharacters,
    kGuessedVariable,
    kCutTranslation,
    kCutSide,
    kMissedTerm,
    kMatchLacksTerm,  // An exact one, which is returned as it is.
  };

  Kind kind;
  std::string subject;  // The prefix, tag, placeholder, token or term.
  Side side = Side::kSource;
};

using Notices = std::vector<Notice>;

}  // namespace nmt
