#pragma once

#include <string>

#include "base/files.h"

namespace nmt {

// Tokens put before each sentence, such as a tag for back-translations or for the target language.
struct Prefixes {
  std::string source;
  std::string target;
};

// How to read a translation memory.
struct TmxOptions {
  std::string source_language;  // Empty: as the file suggests.
  std::string target_language;
  bool placeholders = false;  // For inline codes, which are otherwise stripped.

  std::string fingerprint() const { return source_language + (placeholders ? "|" : "/") + target_language; }
};

// Two files of equal length; or, without `target`, a TMX file, or one with a tab between the two sides of each line.
struct ParallelFiles {
  Path source;
  Path target;
  Prefixes prefixes;
  TmxOptions tmx;

  bool is_one_file() const { return target.empty(); }
  bool is_tmx() const;
  const Path& file_of_targets() const { return is_one_file() ? source : target; }
};

// A .tsv or .tmx file may be named for both sides.
ParallelFiles pair_files(const Path& source, const Path& target);

}  // namespace nmt
