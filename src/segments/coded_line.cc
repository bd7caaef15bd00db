#include "segments/coded_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/utf8.h"
#include "io/inline_codes.h"
#include "io/one_line.h"
#include "text/unknown_characters.h"

namespace nmt {
namespace {

constexpr int kFirstNumberForACode = 731;  // Those for terms and unknown characters avoid the line's numbers.

bool has_digit_at(std::string_view text, size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; }
bool has_letter_or_digit_at(std::string_view text, size_t at) {
  return at < text.size() && std::isalnum(static_cast<uint8_t>(text[at])) != 0;
}

bool is_inside_word(std::string_view text, size_t at) {
  if (at == 0 || at >= text.size()) return false;
  size_t before = at - 1;
  while (before > 0 && utf8::boundary_from(text, before) != before) --before;
  return is_of_a_word(utf8::next(text, before).value_or(0)) && is_of_a_word(utf8::next(text, at).value_or(0));
}

// In any letter case, from the start of a word, and with the ending that it has there.
std::optional<std::pair<size_t, size_t>> find_phrase(std::string_view phrase, const std::string& text) {
  phrase = utf8::trim(phrase.substr(0, phrase.find_last_not_of(". ") + 1));
  const std::string folded = utf8::to_lower(text);
  const std::string wanted = utf8::to_lower(phrase);
  if (phrase.empty() || folded.size() != text.size()) return std::nullopt;
  for (size_t at = folded.find(wanted); at != std::string::npos; at = folded.find(wanted, at + 1)) {
    if (is_inside_word(text, at)) continue;
    size_t end = at + wanted.size();
    while (is_inside_word(text, end)) utf8::next(text, end);
    return std::pair(at, end);
  }
  return std::nullopt;
}

}  // namespace

CodedLine::CodedLine(MarkedText source, StandIns kind, bool keeps_order)
    : source_(std::move(source)),
      keeps_order_(keeps_order),
      partners_(partners_of(source_.codes)),
      phrases_(source_.codes.size()) {
  choose_stand_ins(kind);
  std::string line;
  size_t done = 0;
  for (size_t i = 0; i < stand_ins_.size(); ++i) {
    line.append(source_.text, done, source_.codes[i].place - done);
    done = source_.codes[i].place;
    const bool is_number = has_digit_at(stand_ins_[i], 0);
    line += (is_number && has_letter_or_digit_at(line, line.size() - 1) ? " " : "") + stand_ins_[i] +
            (is_number && has_letter_or_digit_at(source_.text, done) ? " " : "");
    if (kind == StandIns::kOnlyForVariables && !is_variable(i) && is_break(source_.codes[i])) line += '\n';
  }
  line.append(source_.text, done);
  lines_.push_back(kind == StandIns::kOnlyForVariables ? on_one_line(line) : line);
  add_phrases();
}

bool CodedLine::is_variable(size_t code) const {
  const std::string& type = source_.codes[code].type;
  return type == kVariableCode || type == kDirectiveCode;
}

bool CodedLine::is_at_start(size_t code) const {
  return utf8::is_blank(std::string_view(source_.text).substr(0, source_.codes[code].place));
}

bool CodedLine::is_at_end(size_t code) const {
  return utf8::is_blank(std::string_view(source_.text).substr(source_.codes[code].place));
}

void CodedLine::choose_stand_ins(StandIns kind) {
  std::vector<int> numbers(partners_.size());
  int next = kind == StandIns::kNumbers ? kFirstNumberForACode : 1;
  for (size_t i = 0; i < partners_.size(); ++i) {
    if (kind == StandIns::kPlaceholders || (kind == StandIns::kOnlyForVariables && is_variable(i))) {
      numbers[i] = partners_[i] < i ? numbers[partners_[i]] : next++;
      stand_ins_.push_back(fmt::format("｟{}{}{}｠", partners_[i] < i ? "/" : "", numbers[i], is_paired(i) ? "" : "/"));
      continue;
    }
    const InlineCode& code = source_.codes[i];
    const bool is_word = kind == StandIns::kNumbers && code.kind == InlineCode::Kind::kAlone &&
                         (is_lone_variable(i) || !(is_at_start(i) || is_at_end(i)));
    while (is_word && source_.text.find(std::to_string(next)) != std::string::npos) ++next;
    stand_ins_.push_back(is_word ? std::to_string(next++) : "");
  }
}

void CodedLine::add_phrases() {
  constexpr size_t kLongestPhrase = 200;
  for (size_t i = 0; i < partners_.size(); ++i) {
    if (partners_[i] <= i || !stand_ins_[i].empty() || (is_at_start(i) && is_at_end(partners_[i]))) continue;
    const size_t begin = source_.codes[i].place;
    const std::string_view phrase =
        utf8::trim(std::string_view(source_.text).substr(begin, source_.codes[partners_[i]].place - begin));
    if (phrase.empty() || phrase.size() > kLongestPhrase) continue;
    phrases_[i] = lines_.size();
    lines_.emplace_back(phrase);
  }
}

// One that comes again, or that the source lacks, is dropped.
CodedLine::Draft CodedLine::take_stand_ins(std::string_view translation) const {
  constexpr std::string_view kOpening = "｟";
  constexpr std::string_view kClosing = "｠";
  Draft draft;
  std::vector<bool> is_taken(stand_ins_.size());
  while (!translation.empty()) {
    size_t length = std::max<size_t>(1, std::min(translation.find_first_not_of("0123456789"), translation.size()));
    if (const size_t end = translation.substr(0, 16).find(kClosing);
        translation.starts_with(kOpening) && end != std::string_view::npos)
      length = end + kClosing.size();
    const std::string_view piece = translation.substr(0, length);
    translation.remove_prefix(length);
    const auto code = static_cast<size_t>(length > 1 ? std::ranges::find(stand_ins_, piece) - stand_ins_.begin()
                                                     : std::ssize(stand_ins_));
    if (code == stand_ins_.size()) {
      if (!piece.starts_with(kOpening) || stand_ins_.empty()) draft.text += piece;
    } else if (!is_taken[code]) {
      is_taken[code] = true;
      draft.codes.push_back({code, draft.text.size()});
    }
  }
  return draft;
}

// As far into the translation as it is into the source, and between two words.
size_t CodedLine::guess_place(size_t code, std::string_view text) const {
  const size_t place = utf8::boundary_from(text, source_.codes[code].place * text.size() / source_.text.size());
  if (text.find(' ') == std::string_view::npos) return place;
  const size_t space = text.find(' ', place > 0 ? place - 1 : 0);
  if (space == std::string_view::npos) return partners_[code] > code ? text.rfind(' ') + 1 : text.size();
  return space + (partners_[code] > code ? 1 : 0);
}

void CodedLine::place_missing_codes(std::span<const LineAnswer> answers, Draft& draft) const {
  std::map<size_t, size_t> found;  // By code: its place at a phrase.
  for (size_t code = 0; code < partners_.size(); ++code) {
    if (std::ranges::count(draft.codes, code, &Placed::code) > 0) continue;
    if (const size_t phrase = phrases_[code]; phrase > 0) {
      auto span = find_phrase(answers[phrase].texts.front(), draft.text);
      if (!span) span = find_phrase(lines_[phrase], draft.text);
      if (span) std::tie(found[code], found[partners_[code]]) = *span;
    }
    const bool is_known = found.contains(code) || is_at_start(code) || is_at_end(code);
    draft.has_guess = draft.has_guess || !is_known || is_lone_variable(code);
    const size_t place = found.contains(code) ? found[code]
                         : is_at_start(code)  ? 0
                         : is_at_end(code)    ? draft.text.size()
                                              : guess_place(code, draft.text);
    const auto comes_later = [&](const Placed& other) {
      return std::pair(other.place, other.code) > std::pair(place, code);
    };
    const auto placed = draft.codes.insert(std::ranges::find_if(draft.codes, comes_later), {code, place});
    if (!is_lone_variable(code) || draft.text.empty()) continue;
    draft.text.insert(place, " ");  // It is a word of its own.
    for (auto later = placed + (place == 0 ? 1 : 0); later != draft.codes.end(); ++later) ++later->place;
    for (auto& [other, found_place] : found) found_place += found_place > place ? 1 : 0;
  }
}

// Half a pair belongs to another line, so it must stay in order, and outside this line's pairs.
bool CodedLine::is_well_ordered(const std::vector<Placed>& codes) const {
  std::vector<size_t> open;
  size_t next_half = 0;
  for (const auto& [code, place] : codes) {
    if (partners_[code] > code) {
      open.push_back(code);
    } else if (is_paired(code)) {
      if (open.empty() || open.back() != partners_[code]) return false;
      open.pop_back();
    } else if (source_.codes[code].kind != InlineCode::Kind::kAlone) {
      if (!open.empty() || code < std::exchange(next_half, code)) return false;
    }
  }
  return true;
}

MarkedText CodedLine::restore(std::span<const LineAnswer> answers, size_t rank, Assessment& assessment) const {
  Draft draft = take_stand_ins(answers.front().texts.at(rank));
  place_missing_codes(answers, draft);
  if (!std::ranges::is_sorted(draft.codes, {}, &Placed::code) && (keeps_order_ || !is_well_ordered(draft.codes))) {
    for (size_t i = 0; i < draft.codes.size(); ++i) draft.codes[i].code = i;
    draft.has_guess = true;
  }
  Assessment own = answers.front().assessment;
  std::erase_if(own.checks, [&](const Check& check) {
    return check.kind == Check::Kind::kNumber && std::ranges::count(stand_ins_, check.subject) > 0;
  });
  if (draft.has_guess) own.add(Check{Check::Kind::kCodes});
  assessment.add(own);
  MarkedText result{.text = std::move(draft.text)};
  for (const auto& [code, place] : draft.codes) result.codes.emplace_back(source_.codes[code]).place = place;
  return result;
}

}  // namespace nmt
