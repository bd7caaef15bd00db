#include "config/python_source.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "base/error.h"

namespace nmt::python {
namespace {

constexpr size_t kMostDepth = 40;
constexpr size_t kLargestValue = 10'000;  // Each use of a name copies its value, so a few lines could double it often.

bool opens(const Word& word) { return word.is("(") || word.is("[") || word.is("{"); }
bool closes(const Word& word) { return word.is(")") || word.is("]") || word.is("}"); }
bool is_of_name(char letter) { return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '_'; }

// A whole line is, but a part of a malformed one need not be.
bool is_balanced(Words words) {
  int depth = 0;
  for (const Word& word : words) {
    depth += opens(word) ? 1 : closes(word) ? -1 : 0;
    if (depth < 0) return false;
  }
  return depth == 0;
}

class Scanner {
 public:
  Scanner(std::string_view source, const std::string& origin) : rest_(source), origin_(origin) {}

  [[noreturn]] void refuse(std::string_view reason) const {
    throw UserError("{}, line {}: {}.", origin_, line_, reason);
  }

  bool is_done() const { return rest_.empty(); }

  size_t take_indent() { return take(std::min(rest_.size(), rest_.find_first_not_of(" \t"))).size(); }

  // Up to a line break outside brackets.
  std::vector<Word> take_line() {
    std::vector<Word> words;
    size_t depth = 0;
    while (!rest_.empty() && (rest_.front() != '\n' || depth > 0)) {
      if (rest_.front() == '#') {
        take(std::min(rest_.size(), rest_.find('\n')));
      } else if (rest_.starts_with("\\\n") || std::isspace(static_cast<uint8_t>(rest_.front())) != 0) {
        take(rest_.front() == '\\' ? 2 : 1);
      } else {
        const Word& word = words.emplace_back(take_word());
        if (closes(word) && depth-- == 0) refuse("a bracket closes that was never opened");
        if (opens(word) && ++depth > kMostDepth) refuse("brackets are nested too deeply");
      }
    }
    if (depth > 0) refuse("a bracket is never closed");
    take(rest_.empty() ? 0 : 1);
    return words;
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = std::exchange(rest_, rest_.substr(count)).substr(0, count);
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  // Escapes stay as they are written.
  std::string take_text() {
    const std::string three(3, rest_.front());
    const std::string_view quotes = take(rest_.starts_with(three) ? 3 : 1);
    size_t end = 0;
    for (; !rest_.substr(end).starts_with(quotes); end += rest_[end] == '\\' && end + 1 < rest_.size() ? 2 : 1) {
      if (end == rest_.size() || (rest_[end] == '\n' && quotes.size() == 1)) refuse("a text is never closed");
    }
    return std::string(take(end + quotes.size()).substr(0, end));
  }

  Word take_word() {
    const int line = line_;
    if (rest_.starts_with("r\"") || rest_.starts_with("r'")) take(1);
    if (rest_.front() == '"' || rest_.front() == '\'') return {Word::Kind::kText, take_text(), line};
    const auto is_digit = [&](size_t at) {
      return at < rest_.size() && std::isdigit(static_cast<uint8_t>(rest_[at])) != 0;
    };
    const bool is_number = is_digit(0) || (rest_.front() == '.' && is_digit(1));
    size_t end = 0;
    while (end < rest_.size() &&
           (is_of_name(rest_[end]) || (is_number && (rest_[end] == '.' || is_sign_of_power(end)))))
      ++end;
    if (end > 0) return {is_number ? Word::Kind::kNumber : Word::Kind::kName, std::string(take(end)), line};
    const bool is_double =
        rest_.starts_with("**") || rest_.starts_with("//") || rest_.starts_with("==") || rest_.starts_with("->");
    return {Word::Kind::kSign, std::string(take(is_double ? 2 : 1)), line};
  }

  bool is_sign_of_power(size_t at) const {
    return (rest_[at] == '-' || rest_[at] == '+') && (rest_[at - 1] == 'e' || rest_[at - 1] == 'E');
  }

  std::string_view rest_;
  const std::string& origin_;
  int line_ = 1;
};

// A definition may have its body on its own line.
Statement statement_of(const std::vector<Word>& words) {
  const bool has_body = words.back().is(":") || words.front().is("def") || words.front().is("class");
  const Words head = has_body ? split_at(words, ":").front() : Words(words);
  if (head.empty()) return {words};
  Statement statement{{head.begin(), head.end()}};
  if (const Words rest = Words(words).subspan(std::min(words.size(), head.size() + 1)); !rest.empty())
    statement.body.push_back({{rest.begin(), rest.end()}});
  return statement;
}

class Evaluator {
 public:
  explicit Evaluator(const Scope& scope) : scope_(scope) {}

  Value of(Words words, size_t depth) const {
    if (words.empty()) return {};
    Value value = depth < kMostDepth && is_balanced(words) ? of_any(words, depth + 1) : Value();
    if (value.size > kLargestValue) value = {};
    value.line = words.front().line;
    return value;
  }

 private:
  static Value data(Json json, size_t size = 1) {
    return {.kind = Value::Kind::kData, .data = std::move(json), .size = size};
  }

  // The place of the bracket that the last word closes.
  static size_t last_opening(Words words) {
    size_t at = words.size();
    for (int depth = 0; at-- > 0;) {
      depth += closes(words[at]) ? 1 : opens(words[at]) ? -1 : 0;
      if (depth == 0) break;
    }
    return at;
  }

  static Value of_number(std::string text) {
    std::erase(text, '_');
    if (text.starts_with('.')) text.insert(0, "0");
    const Json number = parse_json(text.ends_with('.') ? text + "0" : text);
    return number.is_number() ? data(number) : Value();
  }

  static Value calculate(const Value& left, std::string_view sign, const Value& right) {
    if (!left.data.is_number() || !right.data.is_number()) return {};
    const auto a = left.data.get<double>();
    const auto b = right.data.get<double>();
    const double result = sign == "+"   ? a + b
                          : sign == "-" ? a - b
                          : sign == "*" ? a * b
                          : sign == "/" ? a / b
                                        : std::floor(a / b);
    if (!(std::abs(result) < 1e15)) return {};
    const bool is_whole = left.data.is_number_integer() && right.data.is_number_integer() && sign != "/";
    return data(is_whole ? Json(static_cast<int64_t>(result)) : Json(result));
  }

  Value of_any(Words words, size_t depth) const {
    for (const std::set<std::string_view>& signs : {std::set<std::string_view>{"+", "-"}, {"*", "/", "//"}}) {
      for (size_t at = words.size(); at > 1; at = closes(words[at - 1]) ? last_opening(words.first(at)) : at - 1) {
        if (const Word& sign = words[at - 1]; sign.kind == Word::Kind::kSign && signs.contains(sign.text))
          return calculate(of(words.first(at - 1), depth), sign.text, of(words.subspan(at), depth));
      }
    }
    if (words.front().is("-")) return calculate(data(0), "-", of(words.subspan(1), depth));
    if (!closes(words.back())) return of_plain(words);
    const size_t opening = last_opening(words);
    const Words inside = words.subspan(opening + 1, words.size() - opening - 2);
    if (opening > 0) return words.back().is(")") ? of_call(words.first(opening), inside, depth) : Value();
    if (words.front().is("(") && split_at(inside, ",").size() == 1) return of(inside, depth);
    return of_collection(inside, words.front().is("{"), depth);
  }

  Value of_plain(Words words) const {
    if (words.size() == 1 && words[0].kind == Word::Kind::kText)
      return data(words[0].text, 1 + words[0].text.size() / 100);
    if (words.size() == 1 && words[0].kind == Word::Kind::kNumber) return of_number(words[0].text);
    std::string name;
    for (size_t i = 0; i < words.size(); ++i) {
      if (i % 2 == 0 ? words[i].kind != Word::Kind::kName : !words[i].is(".")) return {};
      name += words[i].text;
    }
    if (name == "None" || name == "True" || name == "False")
      return data(name == "None" ? Json() : Json(name == "True"));
    return scope_.contains(name) ? scope_.at(name) : Value{.kind = Value::Kind::kName, .name = name};
  }

  Value of_collection(Words inside, bool is_map, size_t depth) const {
    Value all = data(is_map ? Json::object() : Json::array());
    for (const Words item : split_at(inside, ",")) {
      if (item.empty()) continue;
      const std::vector<Words> parts = split_at(item, ":");
      const Value value = of(parts.back(), depth);
      const Json key = is_map ? of(parts.front(), depth).data : Json("");
      all.size += value.size;
      if (value.kind != Value::Kind::kData || parts.size() != (is_map ? 2U : 1U) || !key.is_string() ||
          all.size > kLargestValue)
        return {};
      (is_map ? all.data[key.get<std::string>()] : all.data.emplace_back()) = value.data;
    }
    return all;
  }

  Value of_call(Words callee, Words inside, size_t depth) const {
    const bool is_of_base = callee.front().is("super") && callee.size() > 4 && callee[callee.size() - 2].is(".");
    Value call =
        is_of_base ? Value{.kind = Value::Kind::kName, .name = "super." + callee.back().text} : of_plain(callee);
    if (call.kind != Value::Kind::kName) return {};
    call.kind = Value::Kind::kCall;
    for (const Words item : split_at(inside, ",")) {
      if (item.empty() || (item.size() == 2 && (item[0].is("*") || item[0].is("**")) && !scope_.contains(item[1].text)))
        continue;
      const bool has_keyword = item.size() > 2 && item[1].is("=");
      call.keywords.push_back(has_keyword ? item[0].text : "");
      call.size += call.arguments.emplace_back(of(item.subspan(has_keyword ? 2 : 0), depth)).size;
      if (call.size > kLargestValue) return {};
    }
    return call;
  }

  const Scope& scope_;
};

}  // namespace

std::vector<Statement> parse_statements(std::string_view source, const std::string& origin) {
  Scanner scanner(source, origin);
  std::vector<Statement> top;
  std::vector<std::pair<size_t, std::vector<Statement>*>> open = {{0, &top}};  // Each block, with its indent.
  while (!scanner.is_done()) {
    const size_t indent = scanner.take_indent();
    const std::vector<Word> words = scanner.take_line();
    if (words.empty()) continue;
    while (indent < open.back().first) open.pop_back();
    if (indent > open.back().first && !open.back().second->empty())
      open.emplace_back(indent, &open.back().second->back().body);
    if (open.size() > kMostDepth) scanner.refuse("blocks are nested too deeply");
    open.back().second->push_back(statement_of(words));
  }
  return top;
}

Value evaluate(Words words, const Scope& scope) { return Evaluator(scope).of(words, 0); }

std::vector<Words> split_at(Words words, std::string_view sign) {
  std::vector<Words> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < words.size(); ++at) {
    depth += opens(words[at]) ? 1 : closes(words[at]) ? -1 : 0;
    if (depth == 0 && words[at].is(sign)) parts.push_back(words.first(at).subspan(std::exchange(start, at + 1)));
  }
  parts.push_back(words.subspan(start));
  return parts;
}

}  // namespace nmt::python
