#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "io/parallel_files.h"
#include "text/masker.h"

namespace nmt {

using SubwordOptions = std::map<std::string, std::string>;

// One language's lines: a whole file, or one side of a file that has both.
struct TextColumn {
  Path file;
  std::optional<int> column;  // 0 or 1.
  ReadOptions reading;
};

// Returns the bytes of a SentencePiece model learnt from all of `lines`.
std::string train_subwords_on(const std::vector<std::string>& lines, SubwordOptions options);

// Returns the bytes of a SentencePiece model learnt from a bounded sample of `texts`. `destination` is for the log.
std::string train_subword_model(const std::vector<TextColumn>& texts, SubwordOptions options, const Path& destination,
                                const Masker& masker = {});

// The same, kept in `model_file`. A model that is already there is reused if it came from the same options and files.
std::string learn_subwords(const std::vector<TextColumn>& texts, const SubwordOptions& options, const Path& model_file,
                           const Masker& masker = {});

}  // namespace nmt
