#pragma once

#include <functional>

#include "io/parallel_files.h"

namespace nmt {

using TermVisitor = std::function<void(std::string_view source, std::string_view target, int64_t line)>;

// Visits each translation of each row of a spreadsheet's or OmegaT's glossary. It leaves out the rows that a column
// marks as forbidden, or as being for another language.
void read_term_table(const Path& file, const ReadOptions& options, const TermVisitor& visit);

// Whether a status, in a table or in TBX, says that a translation must not be used.
bool is_forbidding(const std::string& status);

}  // namespace nmt
