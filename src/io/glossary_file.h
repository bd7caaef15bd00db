#pragma once

#include <vector>

#include "io/parallel_files.h"
#include "io/text_pair.h"

namespace nmt {

constexpr size_t kLongestTerm = 200;  // In characters.
constexpr size_t kMostGlossaryEntries = 1'000'000;

// A pair for each translation of each term, the preferred first. The file is a table, OmegaT's text, TBX, or a
// translation memory. Of `options`, only the languages count. Refuses a file that has no entry.
std::vector<TextPair> read_glossary(const Path& file, const ReadOptions& options);

}  // namespace nmt
