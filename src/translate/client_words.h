#pragma once

#include <memory>

#include "matches/translation_memory.h"
#include "terms/glossary.h"

namespace nmt {

// What a client wants its translations to follow. Neither is ever stored with a model.
struct ClientWords {
  std::shared_ptr<const Glossary> glossary;
  std::shared_ptr<const TranslationMemory> memory;

  bool has_exact_match(std::string_view line) const { return memory && memory->has_exact(line); }
};

}  // namespace nmt
