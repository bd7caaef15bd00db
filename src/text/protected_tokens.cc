#include "text/protected_tokens.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/progress_bar.h"
#include "base/protobuf.h"
#include "base/utf8.h"
#include "io/pair_reader.h"

namespace nmt {
namespace {

constexpr std::string_view kPlaceholderStart = "｟";
constexpr std::string_view kPlaceholderEnd = "｠";
constexpr size_t kLongestPlaceholder = 80;
constexpr size_t kMostPlaceholders = 10'000;

bool is_sign(char letter) { return std::ispunct(static_cast<uint8_t>(letter)) != 0; }

}  // namespace

std::vector<std::string_view> bracketed_tokens_in(std::string_view line) {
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

std::string first_word(std::string_view line) {
  line = utf8::trim(line).substr(0, kLongestPlaceholder + 1);
  line = line.substr(0, line.find_first_of(" \t"));
  const std::string_view closing = line.starts_with("<2") ? ">" : "<<";
  if (const size_t end = line.find(closing);
      end != std::string_view::npos && is_language_tag(line.substr(0, end + closing.size())))
    line = line.substr(0, end + closing.size());
  return std::string(line.size() > kLongestPlaceholder ? "" : line);
}

bool is_language_tag(std::string_view word) {
  static const std::regex kForms(
      R"(>>\w+<<|__[a-z]{2,3}__|<2[a-z]{2,3}([-_]\w+)?>|[a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2})");
  return word.size() <= kLongestPlaceholder && word.find_first_of("_<") != std::string_view::npos &&
         std::regex_match(word.begin(), word.end(), kForms);
}

bool is_shaped_like_tag(std::string_view word) {
  if (word.size() < 3 || word.starts_with("<0x")) return false;
  const bool is_enclosed = (is_sign(word.front()) && is_sign(word.back())) ||
                           (word.starts_with(kPlaceholderStart) && word.ends_with(kPlaceholderEnd));
  const auto is_letter = [](char letter) { return std::isalpha(static_cast<uint8_t>(letter)) != 0; };
  return (is_enclosed && std::ranges::any_of(word, is_letter)) || is_language_tag(word);
}

std::vector<std::string> prefix_words(const TextConfig& data, std::string Prefixes::* side) {
  std::vector<std::string> all;
  for (const ParallelFiles& files : data.train_files) {
    std::istringstream prefix(files.prefixes.*side);
    const std::vector<std::string> words{std::istream_iterator<std::string>(prefix), {}};
    if (words.size() == 1 || std::ranges::all_of(words, is_shaped_like_tag))
      all.insert(all.end(), words.begin(), words.end());
  }
  return all;
}

std::vector<std::string> find_protected_tokens(const TextConfig& data, bool reads_text) {
  std::set<std::string, std::less<>> placeholders;
  ProgressBar progress("Looking for placeholders", 0);
  for (const ParallelFiles& files : std::span(data.train_files).first(reads_text ? data.train_files.size() : 0)) {
    PairReader reader(files);
    for (TextPair pair; reader.next(pair); progress.advance(1)) {
      for (const std::string* line : {&pair.source, &pair.target}) {
        for (const std::string_view token : bracketed_tokens_in(*line)) placeholders.emplace(token);
      }
      if (placeholders.size() <= kMostPlaceholders) continue;
      throw UserError(
          "'{}' has over {} different placeholders, such as {}, and each would be a token. Number them afresh in each "
          "sentence.",
          files.source.string(), kMostPlaceholders, *placeholders.rbegin());
    }
  }
  if (!data.placeholders.empty()) {
    for (const NumberedToken& token : NumberedToken::all()) placeholders.insert(token.text());
  }
  std::vector<std::string> tokens;
  std::set<std::string> taken;
  for (const auto& list :
       {data.protected_tokens, prefix_words(data, &Prefixes::source), prefix_words(data, &Prefixes::target),
        std::vector<std::string>(placeholders.begin(), placeholders.end()), data.marks}) {
    std::ranges::copy_if(list, std::back_inserter(tokens),
                         [&](const std::string& token) { return taken.insert(token).second; });
  }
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
  const std::string& model = tokenizer.subword_model();
  return tokenizer.with(model.empty() ? "" : protect_in_model(model, tokens),
                        with_tokens(tokenizer.vocabulary(), tokens));
}

TagScorer::TagScorer(std::span<const std::string> listed, Masker masker) : masker_(std::move(masker)) {
  for (const std::string& token : listed) {
    if (token.empty() || bracketed_tokens_in(token) == std::vector<std::string_view>{token}) continue;
    listed_.insert(token);
    lengths_[static_cast<uint8_t>(token.front())].insert(token.size());
  }
}

std::map<std::string_view, int> TagScorer::count(std::string_view line) const {
  std::map<std::string_view, int> counts;
  for (const std::string_view token : bracketed_tokens_in(line)) ++counts[token];
  for (const Placeholder& each : masker_.find(line)) ++counts[each.in(line)];
  for (size_t at = 0; at < line.size(); ++at) {
    for (const size_t length : lengths_[static_cast<uint8_t>(line[at])]) {
      if (at + length <= line.size() && listed_.contains(line.substr(at, length))) ++counts[line.substr(at, length)];
    }
  }
  return counts;
}

std::optional<double> TagScorer::score(std::span<const std::string> sources,
                                       std::span<const std::string> translations) const {
  double lines = 0;
  double same = 0;
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto tags = count(sources[i]);
    if (tags.empty()) continue;
    ++lines;
    if (tags == count(translations[i])) ++same;
  }
  return lines > 0 ? std::optional(100 * same / lines) : std::nullopt;
}

}  // namespace nmt
