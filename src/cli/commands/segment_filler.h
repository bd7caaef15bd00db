#pragma once

#include "cli/commands/translation_job.h"
#include "segments/bilingual_file.h"

namespace nmt {

// The open segments of a translator's file that ask for one pair of languages.
struct FilePart {
  TranslateOptions options;
  std::vector<size_t> places;  // Among the file's segments.
  ClientWords client;
};

// One for each of the file's segments. One that is in no part gets none.
std::vector<std::optional<Filling>> fill_segments(const BilingualFile& file, std::span<const FilePart> parts,
                                                  TranslationJob& job);

}  // namespace nmt
