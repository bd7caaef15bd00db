#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"

namespace nmt {

using SubwordOptions = std::map<std::string, std::string>;

// Returns the bytes of a SentencePiece model learnt from a bounded sample of `corpora`, and keeps it in `model_file`.
// A model that is already there is reused if it came from the same options and the same sample.
std::string learn_subwords(const std::vector<Path>& corpora, const SubwordOptions& options, const Path& model_file);

}  // namespace nmt
