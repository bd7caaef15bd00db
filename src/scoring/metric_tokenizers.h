#pragma once

#include <string>
#include <string_view>

#include "scoring/options.h"

namespace nmt {

// Puts spaces between the tokens that sacreBLEU's tokenizer of the same name finds.
std::u32string tokenize_for_bleu(std::u32string_view line, BleuTokenizer tokenizer);

bool is_ascii_punctuation(char32_t letter);

}  // namespace nmt
