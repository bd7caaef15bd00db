#pragma once

#include <memory>

#include "base/files.h"
#include "base/line_numbers.h"
#include "segments/segment.h"

namespace nmt {

// A segment that awaits its translation.
struct OpenSegment {
  MarkedText source;
  std::string source_language;  // These two are empty where the file doesn't say.
  std::string target_language;
  int64_t line = 0;
  bool keeps_order = false;  // Of its codes.
  std::string as_written;    // As a memory has it, if `source` differs: with its accelerator and its escapes.
  std::string context;
};

// A translator's XLIFF or PO file, which is written again with only its open segments changed.
class BilingualFile {
 public:
  using Fillings = std::span<const std::optional<Filling>>;  // One for each open segment.

  virtual ~BilingualFile() = default;

  // The file's new bytes. A segment without a filling stays as it is.
  virtual std::string filled(Fillings fillings) const = 0;

  std::vector<OpenSegment> segments;
  int64_t translated = 0;  // These three count those that are left.
  int64_t locked = 0;
  LineNumbers damaged;
};

// `target_language` may be empty, and is for a file that names none.
std::unique_ptr<BilingualFile> open_xliff_file(const Path& path, const std::string& target_language);
std::unique_ptr<BilingualFile> open_po_file(const Path& path, const std::string& target_language);

}  // namespace nmt
