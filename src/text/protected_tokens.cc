#include "text/protected_tokens.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/progress_bar.h"
#include "base/protobuf.h"
#include "base/utf8.h"
#include "text/pair_reader.h"

namespace nmt {
namespace {

constexpr std::string_view kPlaceholderStart = "｟";
constexpr std::string_view kPlaceholderEnd = "｠";
constexpr size_t kLongestPlaceholder = 80;
constexpr size_t kMostPlaceholders = 10'000;

std::map<std::string_view, int> count_tags(std::string_view line, std::span<const std::string> listed) {
  std::map<std::string_view, int> counts;
  for (const std::string_view token : placeholders_in(line)) ++counts[token];
  for (const std::string& token : listed) {
    if (token.starts_with(kPlaceholderStart) && counts.contains(token)) continue;
    for (size_t at = line.find(token); at != std::string_view::npos; at = line.find(token, at + token.size()))
      ++counts[token];
  }
  return counts;
}

}  // namespace

std::vector<std::string_view> placeholders_in(std::string_view line) {
  std::vector<std::string_view> found;
  for (size_t start = line.find(kPlaceholderStart); start != std::string_view::npos;
       start = line.find(kPlaceholderStart, start + 1)) {
    const size_t end = line.substr(start, kLongestPlaceholder).find(kPlaceholderEnd);
    if (end == std::string_view::npos) continue;
    const std::string_view token = line.substr(start, end + kPlaceholderEnd.size());
    const bool is_one_word =
        std::ranges::none_of(token, [](char letter) { return static_cast<uint8_t>(letter) <= ' '; });
    if (is_one_word && token.rfind(kPlaceholderStart) == 0 && utf8::is_valid(token)) found.push_back(token);
  }
  return found;
}

std::vector<std::string> find_protected_tokens(const DataConfig& data) {
  std::set<std::string, std::less<>> placeholders;
  ProgressBar progress("Looking for placeholders", 0);
  for (const ParallelFiles& files : data.train_files) {
    PairReader reader(files);
    for (TextPair pair; reader.next(pair); progress.advance(1)) {
      for (const std::string* line : {&pair.source, &pair.target}) {
        for (const std::string_view token : placeholders_in(*line)) placeholders.emplace(token);
      }
      if (placeholders.size() <= kMostPlaceholders) continue;
      throw UserError(
          "'{}' has over {} different placeholders, such as {}, and each would be a token. Number them afresh in each "
          "sentence.",
          files.source.string(), kMostPlaceholders, *placeholders.rbegin());
    }
  }
  std::vector<std::string> tokens;
  for (const std::string& token : data.protected_tokens) {
    if (std::ranges::count(tokens, token) == 0) tokens.push_back(token);
    placeholders.erase(token);
  }
  tokens.insert(tokens.end(), placeholders.begin(), placeholders.end());
  return tokens;
}

// A model starts with its pieces, as field 1. A piece's text is its field 1, and its type its field 3, where the last
// value counts.
std::string protect_in_model(std::string_view model, std::span<const std::string> tokens) {
  using protobuf::WireType;
  const std::string user_defined = protobuf::field(3, WireType::kVarint, protobuf::varint(4));
  std::set<std::string_view> missing(tokens.begin(), tokens.end());
  std::string pieces;
  while (const auto piece = protobuf::take_bytes(model, 1)) {
    std::string_view fields = *piece;
    const bool needs_type =
        missing.erase(protobuf::take_bytes(fields, 1).value_or("")) > 0 && !fields.ends_with(user_defined);
    pieces += protobuf::field(1, WireType::kBytes, std::string(*piece) + (needs_type ? user_defined : ""));
  }
  for (const std::string& token : tokens) {
    if (missing.erase(token) > 0)
      pieces += protobuf::field(1, WireType::kBytes, protobuf::field(1, WireType::kBytes, token) + user_defined);
  }
  return pieces.append(model);
}

Vocabulary with_tokens(const Vocabulary& vocabulary, std::span<const std::string> tokens) {
  std::vector<std::string> words = vocabulary.tokens();
  words.insert(words.end(), tokens.begin(), tokens.end());
  return Vocabulary(words);
}

Tokenizer protect(const Tokenizer& tokenizer, std::span<const std::string> tokens) {
  if (tokens.empty()) return tokenizer;
  Vocabulary vocabulary = with_tokens(tokenizer.vocabulary(), tokens);
  if (tokenizer.subword_model().empty()) return Tokenizer(std::move(vocabulary));
  return {protect_in_model(tokenizer.subword_model(), tokens), "the subwords with data.protected_tokens",
          std::move(vocabulary)};
}

double share_with_same_tags(std::span<const std::string> sources, std::span<const std::string> translations,
                            std::span<const std::string> listed) {
  double lines = 0;
  double same = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (utf8::is_blank(sources[i])) continue;
    ++lines;
    if (count_tags(sources[i], listed) == count_tags(translations[i], listed)) ++same;
  }
  return 100 * same / std::max(lines, 1.0);
}

}  // namespace nmt
