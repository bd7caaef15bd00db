#pragma once

#include <vector>

#include "io/parallel_files.h"

namespace nmt {

// By its shape, such as en or pt-BR.
bool is_language_code(const std::string& text);

// A file that has both sides stands alone, and the others go in twos. It is read once for each of the target languages,
// which may be several with commas between them. `taker` is the command or the option that names the files.
std::vector<ParallelFiles> corpora_of(const std::vector<Path>& names, const ReadOptions& reading, const char* taker);

}  // namespace nmt
