#pragma once

#include "checkpoint/model_usage.h"
#include "io/parallel_files.h"

// How a published model is told its languages. NLLB and M2M100 start each side with its own language's token, OPUS-MT
// and MADLAD start the source with the target's, and T5 starts it with a request in English.
namespace nmt {

// Each may be empty. A token wins over a code.
struct Languages {
  std::string source;
  std::string target;
  std::string source_token;
  std::string target_token;
};

// Whether this model's sources start with a token for their own language.
bool names_source_language(const Origin& origin);

// The model's tokens that `code` may stand for.
std::vector<std::string> tokens_for_language(const Origin& origin, const std::string& code);

// The token that this model would have for a language that it lacks.
std::string new_language_token(const Origin& origin, const std::string& code);

// The one token for a code or a token. Refuses a wrong or an ambiguous one, with the candidates. `key` is where it was
// given.
std::string language_token(const Origin& origin, const std::string& code, std::string_view key, bool is_token = false);

// Puts the languages before the prefixes, unless those already name one.
Prefixes with_languages(Prefixes prefixes, const Origin& origin, const Languages& languages);

}  // namespace nmt
