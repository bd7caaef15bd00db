#include "translate/required_terms.h"

#include <algorithm>

#include "base/utf8.h"

namespace nmt {
namespace {

constexpr size_t kMostTranslationsOffered = 8;

std::string with_first_capital(const std::string& text) {
  const size_t first = utf8::boundary_from(text, 1);
  return utf8::to_upper(text.substr(0, first)) + text.substr(first);
}

}  // namespace

void RequiredTerms::add_spellings(size_t term, const std::string& translation) {
  const std::u32string folded = FoldedText(translation).letters;
  const std::u32string last_word(std::find_if_not(folded.rbegin(), folded.rend(), is_word_letter).base(), folded.end());
  const auto add = [&](TokenIds ids, bool needs_a_sign) {
    if (ids.empty() || std::ranges::count(ids, target_->vocabulary().unknown_id()) > 0) return;
    lengths_[term] = std::max(lengths_[term], static_cast<int>(ids.size()));
    spellings_.push_back({term, std::move(ids), last_word, needs_a_sign});
  };
  if (target_->opennmt() != nullptr) {  // Its spacers leave a line's first word bare, so a word goes before.
    const TokenIds word = target_->encode("a");
    const TokenIds after_word = target_->encode("a " + translation);
    return add({std::ranges::mismatch(word, after_word).in2, after_word.end()}, false);
  }
  add(target_->encode(translation), false);
  if (target_->subword_model().empty()) return;
  // SentencePiece puts a space before every line, so a sign takes that.
  const TokenIds sign = target_->encode("(");
  const TokenIds after_sign = target_->encode("(" + translation);
  if (const auto [rest_of_sign, rest] = std::ranges::mismatch(sign, after_sign); rest_of_sign == sign.end())
    add({rest, after_sign.end()}, is_word_letter(folded.front()));
}

void RequiredTerms::add(const std::vector<std::string>& translations, int times) {
  lengths_.push_back(0);
  for (const std::string& each :
       std::span(translations).first(std::min(translations.size(), kMostTranslationsOffered))) {
    add_spellings(times_.size(), each);
    if (with_first_capital(each) != each) add_spellings(times_.size(), with_first_capital(each));
  }
  lengths_.back() > 0 ? times_.push_back(times) : lengths_.pop_back();
}

class RequiredTerms::Progress {
 public:
  explicit Progress(const RequiredTerms& terms) : terms_(&terms), left_(terms.times_) {}

  bool is_complete() const {
    return std::ranges::all_of(left_, [](int left) { return left <= 0; });
  }

  // The tokens of terms that it has written.
  int32_t tokens() const {
    int32_t begun = 0;
    for (const auto [spelling, length] : begun_) begun = is_needed(*spelling) ? std::max(begun, length) : begun;
    return done_ + begun;
  }

  void add_useful_tokens(TokenIds& tokens) const {
    const auto add = [&](TokenId token) {
      if (std::ranges::count(tokens, token) == 0) tokens.push_back(token);
    };
    for (const auto [spelling, length] : begun_) {
      if (is_needed(*spelling)) add(spelling->ids[length]);
    }
    for (const Spelling& spelling : terms_->spellings_) {
      if (is_needed(spelling) && may_begin(spelling)) add(spelling.ids.front());
    }
  }

  // Nothing if that token mustn't follow.
  std::optional<Progress> after(TokenId token) const {
    if (token == kEosId) return is_complete() ? std::optional(*this) : std::nullopt;
    Progress next = *this;
    const bool repeats = next.match(token);
    const bool keeps_word = next.write(token);
    if (next.tokens() > tokens()) return next;
    const bool is_overdue = !is_complete() && length_ >= terms_->patience_;
    return repeats || !keeps_word || is_overdue ? std::nullopt : std::optional(std::move(next));
  }

 private:
  struct Begun {
    const Spelling* spelling;
    int32_t length;
  };

  bool is_needed(const Spelling& spelling) const { return left_[spelling.term] > 0; }
  bool may_begin(const Spelling& spelling) const { return !spelling.needs_a_sign || !ends_in_letter_; }

  // True if that ends a term which it had already.
  bool match(TokenId token) {
    for (const Spelling& spelling : terms_->spellings_) {
      if (spelling.ids.front() == token && may_begin(spelling)) begun_.push_back({&spelling, 0});
    }
    std::erase_if(begun_, [&](const Begun& each) { return each.spelling->ids[each.length] != token; });
    just_ended_ = nullptr;
    bool repeats = false;
    for (auto& [spelling, length] : begun_) {
      if (++length < std::ssize(spelling->ids) || just_ended_ != nullptr) continue;
      repeats = !is_needed(*spelling);
      if (repeats) continue;
      --left_[spelling->term];
      done_ += terms_->lengths_[spelling->term];
      just_ended_ = spelling;
    }
    std::erase_if(begun_, [](const Begun& each) { return each.length == std::ssize(each.spelling->ids); });
    return repeats;
  }

  // False if that joins letters to a term which are no ending.
  bool write(TokenId token) {
    const std::u32string piece = utf8::decode(terms_->target_->vocabulary().tokens()[token]);
    const bool has_subwords = !terms_->target_->subword_model().empty();
    ++length_;
    ends_in_letter_ = !piece.empty() && is_word_letter(piece.back());
    if (just_ended_ != nullptr || !has_subwords || piece.empty() || !is_word_letter(piece.front())) {
      open_term_ = just_ended_ != nullptr && !just_ended_->last_word.empty() ? just_ended_ : nullptr;
      ending_.clear();
      return true;
    }
    if (open_term_ == nullptr) return true;
    ending_ += FoldedText(utf8::encode({piece.begin(), std::ranges::find_if_not(piece, is_word_letter)})).letters;
    return terms_->inflection_->is_form(open_term_->last_word, open_term_->last_word + ending_);
  }

  const RequiredTerms* terms_;
  std::vector<int> left_;  // By term.
  int32_t done_ = 0;
  std::vector<Begun> begun_;
  int64_t length_ = 0;
  bool ends_in_letter_ = false;
  const Spelling* just_ended_ = nullptr;
  const Spelling* open_term_ = nullptr;  // The last word is this one's, with the ending that follows.
  std::u32string ending_;
};

// What is ruled out becomes padding, which no search takes.
ExtendFunction requiring_terms(ExtendFunction extend, std::span<const RequiredTerms> sentences) {
  using Progress = RequiredTerms::Progress;
  return [extend = std::move(extend), rows = std::vector<Progress>(sentences.begin(), sentences.end()),
          has_started = false](std::span<const int32_t> parents, TokenSpan tokens, TokenRequest request) mutable {
    std::vector<Progress> next;
    std::vector<TokenIds> useful(parents.size());
    for (size_t i = 0; i < parents.size(); ++i) {
      const Progress& parent = rows[parents[i]];
      next.push_back(has_started ? parent.after(tokens[i]).value_or(parent) : parent);
      next.back().add_useful_tokens(useful[i]);
    }
    rows = std::move(next);
    has_started = true;
    const TokenIds wanted = as_token_matrix(useful);
    request.wanted = wanted;
    TopTokens top = extend(parents, tokens, request);
    top.progress.resize(top.ids.size());
    for (int64_t at = 0; at < std::ssize(top.ids); ++at) {
      const auto own = top.ids.begin() + at;
      const bool is_new = *own != kPadId && std::find(own - at % top.per_row, own, *own) == own;
      const std::optional<Progress> longer = is_new ? rows[at / top.per_row].after(*own) : std::nullopt;
      if (longer) top.progress[at] = longer->tokens();
      if (!longer) *own = kPadId;
    }
    return top;
  };
}

}  // namespace nmt
