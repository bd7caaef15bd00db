#pragma once

#include <vector>

#include "io/parallel_files.h"
#include "io/text_pair.h"

namespace nmt {

struct TbxTerm {
  TextPair pair;
  int64_t line = 0;
};

// Each source term of each concept, with each of its translations: the preferred first, and none that is deprecated.
// It reads TBX 2 and 3. Without languages, the source is the file's, and the target the only other one.
std::vector<TbxTerm> read_tbx_terms(const Path& file, const ReadOptions& options);

}  // namespace nmt
