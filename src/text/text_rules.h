#pragma once

#include <cstdint>

namespace nmt {

// The edition of the rules that turn a corpus into pairs and tokens, named after the checkpoint format that brought it.
// A checkpoint keeps its edition, so that a resumed run gets the same pairs and tokens. A new run takes the newest.
//
// Format 3 matches more placeholders, reads a mark that a model lacks as its plain form, and leaves held-out text out.
enum class TextRules : uint8_t { kFormat2 = 2, kFormat3 = 3, kNewest = kFormat3 };

}  // namespace nmt
