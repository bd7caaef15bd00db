#include "text/masker.h"

#include <unicode/regex.h>
#include <unicode/utext.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/utf8.h"
#include "text/plural_messages.h"
#include "text/protected_tokens.h"

namespace nmt {
namespace {

using TokenRole = NumberedToken::Role;

constexpr const char* kInlineCode = "｟/?[0-9]{1,4}/?｠";  // As TMX and XLIFF files give them.
constexpr std::string_view kOpeningBracket = "｟";
constexpr std::string_view kClosingBracket = "｠";

// What would pair a tag with another, and on which side. Empty for anything else.
std::pair<std::string, TokenRole> name_and_role(std::string_view text) {
  const bool is_code = text.starts_with(kOpeningBracket) && text.ends_with(kClosingBracket);
  if (!is_code && !(text.starts_with('<') && text.ends_with('>'))) return {"", TokenRole::kAlone};
  const size_t bracket = is_code ? kOpeningBracket.size() : 1;
  std::string_view inside = text.substr(bracket, text.size() - 2 * bracket);
  if (inside.ends_with('/') || inside.starts_with('!')) return {"", TokenRole::kAlone};
  const bool closes = inside.starts_with('/');
  inside.remove_prefix(closes ? 1 : 0);
  return {(is_code ? "#" : "<") + ascii_lowercase(std::string(inside.substr(0, inside.find_first_of(" \t")))),
          closes ? TokenRole::kClosing : TokenRole::kOpening};
}

// A tag whose partner is missing, or lies across another pair, stands alone.
void pair_tags(std::string_view line, std::vector<Placeholder>& found) {
  std::vector<std::pair<std::string, size_t>> open;
  std::map<std::string, int64_t> open_counts;
  for (size_t i = 0; i < found.size(); ++i) {
    const auto [name, role] = name_and_role(found[i].in(line));
    if (role == TokenRole::kOpening) ++open_counts[open.emplace_back(name, i).first];
    if (role != TokenRole::kClosing || open_counts[name] == 0) continue;
    for (bool has_paired = false; !has_paired; open.pop_back()) {
      const auto& [other, place] = open.back();
      --open_counts[other];
      has_paired = other == name;
      if (!has_paired) continue;
      found[place].token.role = TokenRole::kOpening;
      found[i].token.role = TokenRole::kClosing;
      found[place].partner = i;
      found[i].partner = place;
    }
  }
}

// Numbers those that have 0, after `used` others.
void number_the_others(std::vector<Placeholder>& found, int64_t used) {
  for (Placeholder& each : found) {
    if (each.token.role == TokenRole::kClosing) each.token.number = found[each.partner].token.number;
    if (each.token.number == 0) each.token.number = static_cast<int>(used++ % NumberedToken::kNumbers) + 1;
  }
}

// The space before an opening tag goes behind it, so that the next word is split as it would be without the tag.
std::string with_tokens_in(std::string_view line, const std::vector<Placeholder>& found) {
  std::string text;
  size_t done = 0;
  for (size_t first = 0, end = 0; first < found.size(); first = end) {
    text += line.substr(done, found[first].begin - done);
    const bool opens = found[first].token.role == TokenRole::kOpening;
    for (end = first + 1;
         opens && end < found.size() && found[end].is_paired() && found[end].begin == found[end - 1].end;)
      ++end;
    done = found[end - 1].end;
    const bool moves_space = opens && (text.empty() || text.ends_with(' ')) && done < line.size() && line[done] != ' ';
    if (moves_space && !text.empty()) text.pop_back();
    for (size_t i = first; i < end; ++i) text += found[i].token.text();
    if (moves_space) text += ' ';
  }
  return text.append(line.substr(done));
}

// Calls on_text(text) and on_token(token) in turn, starting and ending with text.
template <typename OnText, typename OnToken>
void split_at_tokens(std::string_view text, const OnText& on_text, const OnToken& on_token) {
  size_t done = 0;
  for (const std::string_view each : bracketed_tokens_in(text)) {
    const auto token = NumberedToken::parse(each);
    if (!token) continue;
    on_text(text.substr(done, each.data() - text.data() - done));
    on_token(*token);
    done = each.data() - text.data() + each.size();
  }
  on_text(text.substr(done));
}

}  // namespace

std::string NumberedToken::text() const {
  return fmt::format("｟{}{}{}｠", role == Role::kClosing ? "/" : "", number, role == Role::kAlone ? "/" : "");
}

const std::vector<NumberedToken>& NumberedToken::all() {
  static const std::vector<NumberedToken> kAll = [] {
    std::vector<NumberedToken> tokens;
    for (int number = 1; number <= kNumbers; ++number) {
      for (const Role role : {Role::kOpening, Role::kClosing, Role::kAlone}) tokens.push_back({number, role});
    }
    return tokens;
  }();
  return kAll;
}

std::optional<NumberedToken> NumberedToken::parse(std::string_view text) {
  static const auto kByText = [] {
    std::map<std::string, NumberedToken, std::less<>> tokens;
    for (const NumberedToken& token : all()) tokens[token.text()] = token;
    return tokens;
  }();
  const auto found = kByText.find(text);
  return found != kByText.end() ? std::optional(found->second) : std::nullopt;
}

std::string with_numbers_shifted(std::string_view text, int shift) {
  std::string shifted;
  split_at_tokens(
      text, [&](std::string_view part) { shifted += part; },
      [&](NumberedToken token) {
        shifted += NumberedToken{(token.number - 1 + shift) % NumberedToken::kNumbers + 1, token.role}.text();
      });
  return shifted;
}

int highest_number_in(std::string_view text) {
  int highest = 0;
  split_at_tokens(
      text, [](std::string_view) {}, [&](NumberedToken token) { highest = std::max(highest, token.number); });
  return highest;
}

void PendingTokens::add(NumberedToken of_source) {
  if (of_source.role != TokenRole::kClosing) waiting_.push_back(of_source);
}

bool PendingTokens::allows(NumberedToken token) const {
  if (token.role == TokenRole::kClosing) return !open_.empty() && open_.back().closing() == token;
  return std::ranges::find(waiting_, token) != waiting_.end();
}

void PendingTokens::write(NumberedToken token) {
  if (token.role == TokenRole::kClosing) return open_.pop_back();
  waiting_.erase(std::ranges::find(waiting_, token));
  if (token.role == TokenRole::kOpening) open_.push_back(token);
}

std::optional<NumberedToken> PendingTokens::next(std::optional<TokenRole> role) const {
  if (role.value_or(TokenRole::kClosing) == TokenRole::kClosing && !open_.empty()) return open_.back().closing();
  const auto found =
      std::ranges::find_if(waiting_, [&](NumberedToken token) { return role.value_or(token.role) == token.role; });
  return found != waiting_.end() ? std::optional(*found) : std::nullopt;
}

struct Masker::Compiled {
  std::vector<std::unique_ptr<icu::RegexPattern>> patterns;
  std::set<std::string, std::less<>> kept;
};

Masker::Masker(std::vector<std::string> kinds, const std::vector<std::string>& kept, TextRules rules)
    : kinds_(std::move(kinds)), rules_(rules) {
  auto compiled = std::make_shared<Compiled>();
  std::ranges::copy_if(kept, std::inserter(compiled->kept, compiled->kept.end()), [](const std::string& token) {
    return name_and_role(token).first.empty() ? !NumberedToken::parse(token) : !token.starts_with(kOpeningBracket);
  });
  for (const std::string& pattern : patterns()) {
    UErrorCode status = U_ZERO_ERROR;
    UParseError place{};
    compiled->patterns.emplace_back(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), place, status));
    if (U_FAILURE(status) != 0) {
      throw UserError(
          "'{}' in data.placeholders is no regular expression: it goes wrong at character {}. Put a \\ before a sign "
          "that stands for itself.",
          pattern, place.offset);
    }
  }
  compiled_ = std::move(compiled);
}

std::vector<std::string> Masker::patterns() const {
  if (!is_on()) return {};
  std::vector<std::string> all = {kInlineCode};
  const auto& named = placeholder_kinds(rules_);
  for (const std::string& kind : kinds_) all.push_back(named.contains(kind) ? named.at(kind) : kind);
  return all;
}

bool Masker::reads_messages() const {
  return rules_ != TextRules::kFormat2 && std::ranges::count(kinds_, "braces") > 0;
}

// ICU backtracks. So it sees a window of the line at a time, and has a fixed number of steps for each.
void Masker::add_matches(std::string_view line, std::vector<Placeholder>& found) const {
  constexpr int32_t kTensOfThousandsOfSteps = 300;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer text(utext_openUTF8(nullptr, line.data(), static_cast<int64_t>(line.size()), &status));
  for (size_t pattern = 0; pattern < compiled_->patterns.size(); ++pattern) {
    const std::unique_ptr<icu::RegexMatcher> matcher(compiled_->patterns[pattern]->matcher(status));
    matcher->reset(text.getAlias())
        .useTransparentBounds(1)
        .useAnchoringBounds(0)
        .setTimeLimit(kTensOfThousandsOfSteps, status);
    for (size_t start = 0; start < line.size();) {
      const size_t last_start = utf8::boundary_from(line, start + kLongestPlaceholder);
      const size_t end = utf8::boundary_from(line, last_start + kLongestPlaceholder);
      matcher->region(static_cast<int64_t>(start), static_cast<int64_t>(end), status);
      start = last_start;
      while (matcher->find(status) != 0 && std::cmp_less(matcher->start64(status), last_start)) {
        const Placeholder match{
            static_cast<size_t>(matcher->start64(status)), static_cast<size_t>(matcher->end64(status)), pattern, {0}};
        start = std::max(start, match.end);
        if (!utf8::is_blank(match.in(line)) && !compiled_->kept.contains(match.in(line))) found.push_back(match);
      }
      if (U_FAILURE(status) != 0) {
        throw UserError(
            "'{}' in data.placeholders takes too long on the line that starts '{}'. Write it without a repetition "
            "inside a repetition.",
            kinds_.at(pattern - 1), line.substr(0, utf8::boundary_from(line, 40)));
      }
    }
  }
}

std::vector<Placeholder> Masker::find(std::string_view line, bool is_part_of_message) const {
  if (!is_on()) return {};
  const size_t braces = std::ranges::find(kinds_, "braces") - kinds_.begin() + 1;
  std::vector<Placeholder> found;
  std::string without_syntax;  // So that no pattern takes a branch's braces for a variable's.
  for (const std::string_view syntax : reads_messages() ? message_syntax_in(line) : std::vector<std::string_view>()) {
    const auto begin = static_cast<size_t>(syntax.data() - line.data());
    found.push_back({begin, begin + syntax.size(), braces, {0}, 0, /*is_message_syntax=*/true});
    if (without_syntax.empty()) without_syntax = line;
    without_syntax.replace(begin, syntax.size(), syntax.size(), ' ');
  }
  const bool has_numbers = is_part_of_message || !found.empty();
  add_matches(without_syntax.empty() ? line : without_syntax, found);
  for (size_t at = line.find('#'); has_numbers && at != std::string_view::npos; at = line.find('#', at + 1))
    found.push_back({at, at + 1, braces, {0}});
  std::ranges::stable_sort(found, {}, &Placeholder::begin);
  std::vector<Placeholder> apart;
  for (const Placeholder& each : found) {
    if (apart.empty() || each.begin >= apart.back().end) apart.push_back(each);
  }
  pair_tags(line, apart);
  number_the_others(apart, 0);
  return apart;
}

MaskedLine Masker::mask(std::string_view source, bool is_part_of_message) const {
  MaskedLine masked{std::string(source), find(source, is_part_of_message)};
  masked.text = with_tokens_in(source, masked.placeholders);
  return masked;
}

// A like has the same text, or else the same tag's name or the same kind, as a localized link has.
TextPair Masker::mask(const TextPair& pair) const {
  if (!is_on()) return pair;
  std::vector<Placeholder> sources = find(pair.source);
  std::vector<Placeholder> targets = find(pair.target);
  TextPair masked{with_tokens_in(pair.source, sources), "", pair.has_two_columns};
  const auto is_numbered = [](const Placeholder& each) {
    return each.token.role != TokenRole::kClosing && each.token.number != 0;
  };
  const int64_t used = std::ranges::count_if(sources, is_numbered);
  for (Placeholder& each : targets) each.token.number = 0;
  for (const bool by_text : {true, false}) {
    const auto key_of = [&](const Placeholder& each, std::string_view line) {
      return std::tuple{each.token.role, each.pattern,
                        by_text ? std::string(each.in(line)) : name_and_role(each.in(line)).first};
    };
    std::multimap<std::tuple<TokenRole, size_t, std::string>, Placeholder*> unused;
    for (Placeholder& each : sources) {
      if (is_numbered(each)) unused.emplace(key_of(each, pair.source), &each);
    }
    for (Placeholder& each : targets) {
      const auto like = unused.lower_bound(key_of(each, pair.target));
      if (each.token.number != 0 || like == unused.end() || like->first != key_of(each, pair.target)) continue;
      std::swap(each.token.number, like->second->token.number);
      unused.erase(like);
    }
  }
  number_the_others(targets, used);
  masked.target = with_tokens_in(pair.target, targets);
  return masked;
}

std::string Masker::unmask(const MaskedLine& source, std::string_view translation) const {
  if (!is_on()) return std::string(translation);
  PendingTokens pending;
  std::map<NumberedToken, std::deque<const Placeholder*>> unused;
  for (const Placeholder& each : source.placeholders) {
    pending.add(each.token);
    unused[each.token].push_back(&each);
  }
  std::string text;
  std::vector<size_t> closers;
  std::optional<size_t> tags_start;  // Of the run of tags that the text ends with, if an opening one starts it.
  bool ends_with_address = false;    // A word right after it would become part of it.
  const auto add_text = [&](std::string_view part) {
    if (part.empty()) return;
    if (std::exchange(ends_with_address, false) && std::isalnum(static_cast<uint8_t>(part.front())) != 0) text += ' ';
    const bool moves_space =
        tags_start && part.starts_with(' ') && !text.substr(*tags_start > 0 ? *tags_start - 1 : 0, 1).starts_with(' ');
    if (moves_space) text.insert(*tags_start, " ");
    text += part.substr(moves_space ? 1 : 0);
    tags_start.reset();
  };
  const auto add_token = [&](NumberedToken token) {
    if (!pending.allows(token)) return;
    pending.write(token);
    ends_with_address = false;
    if (token.role == TokenRole::kOpening && !tags_start) tags_start = text.size();
    if (token.role == TokenRole::kAlone) tags_start.reset();
    if (token.role == TokenRole::kClosing) {
      text += source.placeholders[closers.back()].in(source.original);
      return closers.pop_back();
    }
    const Placeholder& own = *unused[token].front();
    unused[token].pop_front();
    if (own.is_paired()) closers.push_back(own.partner);
    text += own.in(source.original);
    ends_with_address = own.pattern > 0 && kinds_[own.pattern - 1] == "urls";
  };
  split_at_tokens(utf8::trim(translation), add_text, add_token);
  while (const auto token = pending.next()) add_token(*token);
  const std::string_view line = source.original;
  const std::string_view core = utf8::trim(line);
  if (core.empty()) return source.original;
  const size_t start = core.data() - line.data();
  return fmt::format("{}{}{}", line.substr(0, start), utf8::trim(text), line.substr(start + core.size()));
}

}  // namespace nmt
