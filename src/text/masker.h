#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/text_pair.h"
#include "text/placeholder_kinds.h"

// Placeholders: markup, variables and URLs are replaced by numbered tokens before a model sees them, and put back
// afterwards. A pair of tags becomes ｟1｠ and ｟/1｠, and anything else ｟2/｠. convert/script/ does the same.
namespace nmt {

struct NumberedToken {
  static constexpr int kNumbers = 16;  // After these, a line starts again at 1.
  enum class Role : uint8_t { kOpening, kClosing, kAlone };

  int number = 1;
  Role role = Role::kAlone;

  std::string text() const;
  NumberedToken closing() const { return {number, Role::kClosing}; }
  static std::optional<NumberedToken> parse(std::string_view text);
  static const std::vector<NumberedToken>& all();
  auto operator<=>(const NumberedToken&) const = default;
};

// `text` with each number raised by `shift`, going round.
std::string with_numbers_shifted(std::string_view text, int shift);
int highest_number_in(std::string_view text);

// What a translation has yet to write: each of its source's tokens once, with pairs properly nested.
class PendingTokens {
 public:
  void add(NumberedToken of_source);

  bool allows(NumberedToken token) const;
  void write(NumberedToken token);  // One that is allowed.

  // The likeliest that is allowed, of this role or of any.
  std::optional<NumberedToken> next(std::optional<NumberedToken::Role> role = std::nullopt) const;

 private:
  std::deque<NumberedToken> waiting_;  // Without closing ones, and in the source's order.
  std::vector<NumberedToken> open_;
};

struct Placeholder {
  size_t begin = 0;
  size_t end = 0;
  size_t pattern = 0;
  NumberedToken token;
  size_t partner = 0;              // For a paired tag: the other one's place in the list.
  bool is_message_syntax = false;  // Of a plural or select message, around its branches.

  bool is_paired() const { return token.role != NumberedToken::Role::kAlone; }
  std::string_view in(std::string_view line) const { return line.substr(begin, end - begin); }
};

struct MaskedLine {
  std::string original;
  std::vector<Placeholder> placeholders;
  std::string text;
};

// Safe to share between threads. Without any kind, it leaves all text as it is.
class Masker {
 public:
  static constexpr size_t kLongestPlaceholder = 1024;  // Bytes.

  Masker() = default;

  // Each of `kinds` is a name or a regular expression. What is in `kept` is a token already, and is not masked.
  explicit Masker(std::vector<std::string> kinds, const std::vector<std::string>& kept = {},
                  TextRules rules = TextRules::kNewest);

  bool is_on() const { return !kinds_.empty(); }
  const std::vector<std::string>& kinds() const { return kinds_; }
  std::vector<std::string> patterns() const;  // Where two start together, the first counts.
  bool reads_messages() const;                // Plural and select messages, which no pattern can match.

  // In order, paired and numbered. The time is linear in the line; a pattern that would take longer is refused.
  // In a line with a plural message, or in a part of such a line, # stands for the number.
  std::vector<Placeholder> find(std::string_view line, bool is_part_of_message = false) const;

  MaskedLine mask(std::string_view source, bool is_part_of_message = false) const;
  TextPair mask(const TextPair& pair) const;  // The target's take the numbers of their likes in the source.

  // The result has exactly the source's placeholders, and the spaces at its ends.
  std::string unmask(const MaskedLine& source, std::string_view translation) const;

 private:
  struct Compiled;

  void add_matches(std::string_view line, std::vector<Placeholder>& found) const;

  std::vector<std::string> kinds_;
  TextRules rules_ = TextRules::kNewest;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace nmt
