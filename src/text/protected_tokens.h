#pragma once

#include <span>

#include "text/tokenizer.h"

// Tokens that are never split: those that the configuration lists, and placeholders, which are written ｟like_this｠.
namespace nmt {

// The words written ｟like_this｠. Brackets around several words are ordinary punctuation.
std::vector<std::string_view> placeholders_in(std::string_view line);

// The listed ones, then the placeholders in the training text. Reads all of it.
std::vector<std::string> find_protected_tokens(const DataConfig& data);

// A SentencePiece model in which the tokens are user-defined symbols. New pieces go last, so old ones keep their ids.
std::string protect_in_model(std::string_view model, std::span<const std::string> tokens);
Vocabulary with_tokens(const Vocabulary& vocabulary, std::span<const std::string> tokens);
Tokenizer protect(const Tokenizer& tokenizer, std::span<const std::string> tokens);

// The percentage of lines whose translation has the protected tokens of its source, as often, in any order.
double share_with_same_tags(std::span<const std::string> sources, std::span<const std::string> translations,
                            std::span<const std::string> listed);

}  // namespace nmt
