#pragma once

#include "matches/translation_memory.h"
#include "terms/glossary.h"

namespace nmt {

// What a client wants its translations to follow. Neither is ever stored with a model.
struct ClientWords {
  std::optional<Glossary> glossary;
  std::optional<TranslationMemory> memory;
};

}  // namespace nmt
