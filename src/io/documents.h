#pragma once

#include <string_view>

#include "base/files.h"

namespace nmt {

// Refuses, by name, a file that is one XML, JSON or PO document, whose lines are no sentences. Lines that merely hold
// markup pass. `start` is the file's first block, as UTF-8.
void refuse_document(std::string_view start, const Path& path);

// The same for infer, and for office documents too. It says how to get the document translated.
void refuse_document_to_translate(std::string_view start, const Path& path);

}  // namespace nmt
