#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every vocabulary starts with these three tokens, and ends with the unknown one, as OpenNMT-tf's do. An import puts a
// foreign model's rows in this order.
namespace nmt {

using TokenId = int32_t;
using TokenIds = std::vector<TokenId>;
using TokenSpan = std::span<const TokenId>;

constexpr int64_t kMaxVocabularySize = 2'000'000;

// Of a translation, and by default of either side of a training pair. Attention costs the square of a length.
constexpr int64_t kLongestSequence = 8192;

constexpr TokenId kPadId = 0;
constexpr TokenId kBosId = 1;
constexpr TokenId kEosId = 2;

constexpr std::array<std::string_view, 3> kLeadingTokens = {"<blank>", "<s>", "</s>"};
constexpr std::string_view kUnknownToken = "<unk>";

inline constexpr std::array kSpecialTokens = {kLeadingTokens[kPadId], kLeadingTokens[kBosId], kLeadingTokens[kEosId],
                                              kUnknownToken};

constexpr bool is_special_token(std::string_view token) {
  return token == kLeadingTokens[kPadId] || token == kLeadingTokens[kBosId] || token == kLeadingTokens[kEosId] ||
         token == kUnknownToken;
}

// What is put before each sentence, such as a tag for back-translations or for the target language.
struct Prefixes {
  std::string source;
  std::string target;

  bool operator==(const Prefixes&) const = default;
};

// BOS and EOS, put around each source sentence.
struct SequenceControls {
  bool start = false;
  bool end = false;

  int64_t count() const { return (start ? 1 : 0) + (end ? 1 : 0); }
  bool operator==(const SequenceControls&) const = default;
};

}  // namespace nmt
