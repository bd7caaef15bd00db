#pragma once

#include <array>
#include <cstdint>

namespace nmt {

// Why a pair is left out. It is counted under the first that applies.
enum class Fault : uint8_t {
  kNone,
  kSlip,
  kUnreadable,
  kEmpty,
  kGarbled,
  kJunk,
  kCopy,
  kSwapped,
  kWrongLanguage,
  kLength,
  kMisaligned,
  kNumbers,
  kTags,
  kScrambled,
};

struct FaultWords {
  const char* reason;  // In rejected.tsv.
  const char* description;
};

inline constexpr std::array kFaultWords = {FaultWords{"", ""},
                                           FaultWords{"slip", "where the sides slip out of step"},
                                           FaultWords{"unreadable", "not UTF-8, or not two columns"},
                                           FaultWords{"empty", "with an empty side"},
                                           FaultWords{"garbled", "with garbled letters"},
                                           FaultWords{"junk", "with a side that is not text"},
                                           FaultWords{"copy", "untranslated copies"},
                                           FaultWords{"swapped", "with their sides swapped"},
                                           FaultWords{"wrong_language", "in the wrong language or script"},
                                           FaultWords{"length", "with lengths that disagree"},
                                           FaultWords{"misaligned", "misaligned"},
                                           FaultWords{"numbers", "with numbers that disagree"},
                                           FaultWords{"tags", "with tags or variables that disagree"},
                                           FaultWords{"scrambled", "with scrambled words"}};

inline const FaultWords& words_for(Fault fault) { return kFaultWords.at(static_cast<size_t>(fault)); }

}  // namespace nmt
