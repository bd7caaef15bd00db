#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

// The little of Python that describes a model, read as data. Nothing is ever run.
namespace nmt::python {

constexpr int64_t kMostSourceBytes = int64_t{256} * 1024;

struct Word {
  enum class Kind : uint8_t { kName, kNumber, kText, kSign };

  Kind kind;
  std::string text;  // Of a text, without its quotes.
  int line = 0;

  bool is(std::string_view sign_or_name) const { return kind != Kind::kText && text == sign_or_name; }
};

using Words = std::span<const Word>;

// One that ends in a colon has lost it, and has a body.
struct Statement {
  std::vector<Word> words;
  std::vector<Statement> body;

  int line() const { return words.front().line; }
  bool starts_with(std::string_view word) const { return words.front().is(word); }
};

// Refuses unclosed texts and brackets, and deep nesting. `origin` names the source in those errors.
std::vector<Statement> parse_statements(std::string_view source, const std::string& origin);

struct Value {
  enum class Kind : uint8_t { kUnknown, kData, kName, kCall };

  Kind kind = Kind::kUnknown;
  int line = 0;
  Json data;
  std::string name;  // With its dots. That of super().__init__ is super.__init__.

  // Of a call. One without a keyword has an empty one, and those with stars are left out.
  std::vector<std::string> keywords;
  std::vector<Value> arguments;

  size_t size = 1;  // Of all its parts.

  std::string_view last_name() const { return std::string_view(name).substr(name.rfind('.') + 1); }
};

using Scope = std::map<std::string, Value>;

// Knows literals, their lists and maps, arithmetic, names and calls. All else is unknown.
Value evaluate(Words words, const Scope& scope);

// At each such sign outside brackets.
std::vector<Words> split_at(Words words, std::string_view sign);

}  // namespace nmt::python
