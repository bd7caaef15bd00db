#include "text/opennmt/segmenter.h"

#include <fmt/format.h>
#include <unicode/uscript.h>

#include "text/opennmt/casing.h"
#include "text/opennmt/letters.h"

namespace nmt::opennmt {
namespace {

// In place of a script.
constexpr int kNoScript = -1;
constexpr int kOfPlaceholder = -2;
constexpr int kOfNumbersAndSigns = -3;  // Those that the conservative mode keeps in a word.

// A letter that several scripts share counts as the one before it, where that is among them.
int script_of(char32_t letter, int before) {
  UErrorCode status = U_ZERO_ERROR;
  const auto point = static_cast<UChar32>(letter);
  const UScriptCode script = uscript_getScript(point, &status);
  if (script == USCRIPT_INHERITED) return before;
  // Unicode 16 gave the modifier letters scripts of their own, which the original doesn't know.
  if (script != USCRIPT_COMMON || letter < U'\u0300') return script;
  if (before >= 0 && uscript_hasScript(point, static_cast<UScriptCode>(before)) != 0) return before;
  std::array<UScriptCode, 32> shared{};
  uscript_getScriptExtensions(point, shared.data(), shared.size(), &status);
  return shared.front();
}

// The tokenizer's own signs get look-alikes.
std::string_view substitute(const Letter& letter) {
  static const std::map<char32_t, std::string_view> kLookAlikes = {{U'▁', "_"},  {U'￭', "■"},  {U'￨', "│"},
                                                                   {U'％', "%"}, {U'＃', "#"}, {U'：', ":"}};
  const auto found = letter.value >= U'▁' ? kLookAlikes.find(letter.value) : kLookAlikes.end();
  return found != kLookAlikes.end() ? found->second : letter.bytes;
}

class TokenBuilder {
 public:
  TokenBuilder(std::string_view line, const Settings& settings) : settings_(settings), letters_(letters_of(line)) {}

 protected:
  void flush() {
    if (current_.text.empty()) return;
    tokens_.push_back(std::exchange(current_, {}));
    length_ = 0;
  }

  void append(std::string_view bytes) {
    current_.text += bytes;
    ++length_;
  }
  void append_substituted(const Letter& letter) {
    append(settings_.no_substitution ? letter.bytes : substitute(letter));
  }
  void append_escaped(const Letter& letter) {
    const bool escapes = letter.kind() == Kind::kSeparator && !settings_.no_substitution;
    append(escapes ? fmt::format("{}{:04x}", kEscape, static_cast<uint32_t>(letter.value)) : letter.bytes);
  }

  // Ends the token under way, if there is one, and joins the last to the next.
  void cut(bool is_preserved = false) {
    flush();
    if (tokens_.empty()) return;
    tokens_.back().joins_right = true;
    tokens_.back().is_preserved = tokens_.back().is_preserved || is_preserved;
  }

  Kind kind_at(size_t place) const { return place < letters_.size() ? letters_[place].kind() : Kind::kOther; }
  bool is_prior_joiner(const Letter& letter) const {
    return settings_.support_prior_joiners && letter.bytes == settings_.joiner;
  }

  const Settings& settings_;
  std::vector<Letter> letters_;
  Tokens tokens_;
  Token current_;
  size_t length_ = 0;  // Its code points.
  bool is_in_placeholder_ = false;
};

// The modes conservative, aggressive and char.
class WordSegmenter : TokenBuilder {
 public:
  using TokenBuilder::TokenBuilder;

  Tokens run() && {
    for (; at_ < letters_.size(); ++at_) take(letters_[at_]);
    flush();
    return std::move(tokens_);
  }

 private:
  void take(const Letter& letter) {
    if (letter.value < U' ' || letter.value == U'\uFEFF') return;
    if (is_in_placeholder_) return go_on_in_placeholder(letter);
    if (letter.value == U'｟') return open_placeholder(letter);
    if (is_prior_joiner(letter)) return take_prior_joiner();
    const Kind kind = letter.kind();
    if (kind == Kind::kSeparator && (kind_at(at_ + 1) != Kind::kMark || settings_.allow_isolated_marks))
      return take_separator(letter);
    if (settings_.mode == Mode::kChar) return take_sign(letter);
    if (kind == Kind::kLetter)
      return take_letter(letter, needs_scripts() ? script_of(letter.value, script_) : kNoScript);
    if (settings_.mode == Mode::kConservative && stays_in_word(letter)) return take_letter(letter, kOfNumbersAndSigns);
    kind == Kind::kNumber ? take_number(letter) : take_sign(letter);
  }

  bool needs_scripts() const { return settings_.segment_alphabet_change || !settings_.segment_alphabet.empty(); }

  bool stays_in_word(const Letter& letter) const {
    if (letter.kind() == Kind::kNumber || letter.value == U'_') return true;
    if (last_ != Kind::kLetter) return false;
    if (letter.value != U'.' && letter.value != U',') return letter.value == U'-';
    const Kind next = kind_at(at_ + 1 + count_marks(USCRIPT_COMMON));
    return next == Kind::kLetter || next == Kind::kNumber;
  }

  // Those that stay with the present letter, which is of that script.
  size_t count_marks(int script) const {
    const bool may_part = settings_.allow_isolated_marks && settings_.segment_alphabet_change;
    size_t end = at_ + 1;
    while (kind_at(end) == Kind::kMark && !(may_part && script_of(letters_[end].value, script) != script)) ++end;
    return end - at_ - 1;
  }

  void append_marks(int script) {
    for (size_t left = count_marks(script); left > 0; --left) append(letters_[++at_].bytes);
  }

  void open_placeholder(const Letter& letter) {
    if (last_ == Kind::kNumber || (last_ == Kind::kLetter && script_ != kOfPlaceholder)) {
      flush();
      current_.joins_left = true;
    } else if (last_ != Kind::kSeparator) {
      cut();
    }
    append(letter.bytes);
    is_in_placeholder_ = true;
  }

  void go_on_in_placeholder(const Letter& letter) {
    append_escaped(letter);
    if (letter.value != U'｠') return;
    current_.is_preserved = settings_.preserve_placeholders;
    is_in_placeholder_ = false;
    last_ = Kind::kLetter;
    script_ = kOfPlaceholder;
  }

  void take_prior_joiner() {
    if (last_ == Kind::kSeparator) {
      current_.joins_left = true;
      return;
    }
    cut();
    if (last_ != Kind::kOther) last_ = Kind::kSeparator;
  }

  void take_separator(const Letter& letter) {
    if (last_ != Kind::kSeparator) flush();
    last_ = Kind::kSeparator;
    script_ = kNoScript;
    if (!settings_.with_separators) return;
    append(letter.bytes);
    if (kind_at(at_ + 1) != Kind::kSeparator) flush();
  }

  void take_letter(const Letter& letter, int script) {
    const bool goes_on = last_ == Kind::kLetter && script_ != kOfPlaceholder;
    const bool is_segmented =
        last_ == Kind::kLetter &&
        ((settings_.segment_alphabet_change && script != script_) ||
         (script == script_ && settings_.segment_alphabet.contains(script)) ||
         (settings_.segment_case && goes_on && with_letter(casing_, letter, length_) == Casing::kMixed));
    if (is_segmented || (!goes_on && last_ != Kind::kSeparator))
      cut(is_segmented && settings_.preserve_segmented_tokens);
    casing_ = with_letter(length_ > 0 ? casing_ : Casing::kNone, letter, length_);
    append_substituted(letter);
    append_marks(script);
    last_ = Kind::kLetter;
    script_ = script;
  }

  void take_number(const Letter& letter) {
    if (last_ == Kind::kLetter && script_ != kOfPlaceholder) {
      flush();
      current_.joins_left = true;
    } else if (last_ == Kind::kNumber ? settings_.segment_numbers : last_ != Kind::kSeparator) {
      cut(last_ == Kind::kNumber && settings_.preserve_segmented_tokens);
    }
    append(letter.bytes);
    script_ = needs_scripts() ? script_of(letter.value, script_) : kNoScript;
    append_marks(script_);
    last_ = Kind::kNumber;
  }

  // A space that bears a mark is one too.
  void take_sign(const Letter& letter) {
    if (last_ != Kind::kSeparator) {
      flush();
      current_.joins_left = true;
      current_.is_preserved = letter.kind() == Kind::kMark && settings_.preserve_segmented_tokens;
    }
    script_ = needs_scripts() ? script_of(letter.value, script_) : kNoScript;
    letter.kind() == Kind::kSeparator ? append_escaped(letter) : append_substituted(letter);
    append_marks(script_);
    flush();
    last_ = Kind::kOther;
  }

  size_t at_ = 0;
  Kind last_ = Kind::kSeparator;  // A placeholder counts as a letter.
  int script_ = kNoScript;        // Of the last letter.
  Casing casing_ = Casing::kNone;
};

// The modes space and none.
class PlaceholderSegmenter : TokenBuilder {
 public:
  using TokenBuilder::TokenBuilder;

  Tokens run() && {
    for (size_t at = 0; at < letters_.size(); ++at) take(at);
    flush();
    return std::move(tokens_);
  }

 private:
  void take(size_t at) {
    const Letter& letter = letters_[at];
    const bool follows_gap = at == 0 || kind_at(at - 1) == Kind::kSeparator;
    const bool splits = settings_.mode == Mode::kSpace;
    if (is_in_placeholder_) {
      append_escaped(letter);
      if (letter.value == U'｠') close_placeholder(at + 1);
    } else if (splits && letter.kind() == Kind::kSeparator) {
      flush();
      is_in_features_ = false;
    } else if (is_in_features_ || (splits && letter.value == U'￨')) {
      is_in_features_ = true;
    } else if (letter.value == U'｟') {
      if (!current_.text.empty()) current_.is_preserved = settings_.preserve_segmented_tokens;
      current_.text.empty() || follows_gap ? flush() : cut();
      append(letter.bytes);
      is_in_placeholder_ = true;
    } else if (!is_prior_joiner(letter)) {
      append_substituted(letter);
    } else if (follows_gap && current_.text.empty()) {
      current_.joins_left = at > 0;
    } else {
      cut();
    }
  }

  void close_placeholder(size_t next) {
    is_in_placeholder_ = false;
    current_.is_preserved = settings_.preserve_placeholders || settings_.preserve_segmented_tokens;
    next < letters_.size() && kind_at(next) != Kind::kSeparator ? cut() : flush();
  }

  bool is_in_features_ = false;  // What follows ￨ in a word, which OpenNMT-tf drops.
};

}  // namespace

Tokens segment(std::string_view line, const Settings& settings) {
  const bool by_words = settings.mode != Mode::kSpace && settings.mode != Mode::kNone;
  return by_words ? WordSegmenter(line, settings).run() : PlaceholderSegmenter(line, settings).run();
}

}  // namespace nmt::opennmt
