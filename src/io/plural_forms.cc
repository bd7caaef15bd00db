#include "io/plural_forms.h"

#include <array>
#include <charconv>
#include <cstdint>
#include <string>

#include "io/languages.h"

namespace nmt {
namespace {

constexpr size_t kLongestFormula = 1000;  // This also bounds the recursion.

struct BinaryOperator {
  std::string_view sign;
  int precedence;
  uint64_t (*apply)(uint64_t, uint64_t);
};

// C's. A sign comes before any that it starts with.
constexpr std::array<BinaryOperator, 13> kBinaryOperators = {
    {{"||", 1, [](uint64_t a, uint64_t b) -> uint64_t { return a != 0 || b != 0; }},
     {"&&", 2, [](uint64_t a, uint64_t b) -> uint64_t { return a != 0 && b != 0; }},
     {"==", 3, [](uint64_t a, uint64_t b) -> uint64_t { return a == b; }},
     {"!=", 3, [](uint64_t a, uint64_t b) -> uint64_t { return a != b; }},
     {"<=", 4, [](uint64_t a, uint64_t b) -> uint64_t { return a <= b; }},
     {">=", 4, [](uint64_t a, uint64_t b) -> uint64_t { return a >= b; }},
     {"<", 4, [](uint64_t a, uint64_t b) -> uint64_t { return a < b; }},
     {">", 4, [](uint64_t a, uint64_t b) -> uint64_t { return a > b; }},
     {"+", 5, [](uint64_t a, uint64_t b) { return a + b; }},
     {"-", 5, [](uint64_t a, uint64_t b) { return a - b; }},
     {"*", 6, [](uint64_t a, uint64_t b) { return a * b; }},
     {"/", 6, [](uint64_t a, uint64_t b) { return b != 0 ? a / b : 0; }},
     {"%", 6, [](uint64_t a, uint64_t b) { return b != 0 ? a % b : 0; }}}};

class PluralFormula {
 public:
  // `text` has no spaces.
  PluralFormula(std::string_view text, uint64_t n) : rest_(text), n_(n) {}

  std::optional<uint64_t> evaluate() {
    const uint64_t value = conditional();
    return is_valid_ && rest_.empty() ? std::optional(value) : std::nullopt;
  }

 private:
  bool take(std::string_view sign) {
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  void require(std::string_view sign) { is_valid_ = take(sign) && is_valid_; }

  uint64_t conditional() {
    const uint64_t condition = binary(1);
    if (!take("?")) return condition;
    const uint64_t if_true = conditional();
    require(":");
    const uint64_t if_false = conditional();
    return condition != 0 ? if_true : if_false;
  }

  const BinaryOperator* take_operator(int lowest_precedence) {
    for (const BinaryOperator& each : kBinaryOperators) {
      if (each.precedence >= lowest_precedence && take(each.sign)) return &each;
    }
    return nullptr;
  }

  uint64_t binary(int lowest_precedence) {
    uint64_t value = operand();
    while (const BinaryOperator* next = take_operator(lowest_precedence))
      value = next->apply(value, binary(next->precedence + 1));
    return value;
  }

  uint64_t operand() {
    if (take("n")) return n_;
    if (take("!")) return operand() == 0 ? 1 : 0;
    uint64_t value = 0;
    if (take("(")) {
      value = conditional();
      require(")");
      return value;
    }
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    is_valid_ = is_valid_ && error == std::errc();
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  std::string_view rest_;
  uint64_t n_;
  bool is_valid_ = true;
};

}  // namespace

std::optional<int> plural_form_for(int count, std::string_view plural_forms) {
  constexpr std::string_view kKey = "plural=";
  constexpr uint64_t kMostForms = 100;
  std::string text(plural_forms.substr(0, kLongestFormula));
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\t'; });
  const size_t key = text.find(kKey);
  if (key == std::string::npos) return std::nullopt;
  const std::string_view formula = std::string_view(text).substr(key + kKey.size());
  const auto form = PluralFormula(formula.substr(0, formula.find(';')), count).evaluate();
  return form && *form < kMostForms ? std::optional(static_cast<int>(*form)) : std::nullopt;
}

std::string plural_forms_of(const std::string& language) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 13> kByLanguages = {
      {{" af bg bn ca da de el en eo es et eu fi fo fy gl gu ha he hi hu it ka kk kn ml mn mr nb ne nl nn no pa pt sq "
        "sv "
        "sw ta te tr ur ",
        "nplurals=2; plural=(n != 1);"},
       {" am fa fr hy oc pt-br ", "nplurals=2; plural=(n > 1);"},
       {" id ja km ko lo ms my th vi zh ", "nplurals=1; plural=0;"},
       {" is mk ", "nplurals=2; plural=(n%10 != 1 || n%100 == 11);"},
       {" be bs hr ru sr uk ",
        "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);"},
       {" cs sk ", "nplurals=3; plural=(n==1 ? 0 : n>=2 && n<=4 ? 1 : 2);"},
       {" pl ", "nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);"},
       {" lt ", "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n%10>=2 && (n%100<10 || n%100>=20) ? 1 : 2);"},
       {" lv ", "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2);"},
       {" ro ", "nplurals=3; plural=(n==1 ? 0 : n==0 || (n%100>0 && n%100<20) ? 1 : 2);"},
       {" sl ", "nplurals=4; plural=(n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3);"},
       {" ga ", "nplurals=5; plural=(n==1 ? 0 : n==2 ? 1 : n>=3 && n<=6 ? 2 : n>=7 && n<=10 ? 3 : 4);"},
       {" ar ",
        "nplurals=6; plural=(n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5);"}}};
  for (const std::string& code : {normal_language(language), canonical_language(language)}) {
    for (const auto& [languages, forms] : kByLanguages) {
      if (languages.find(" " + code + " ") != std::string_view::npos) return std::string(forms);
    }
  }
  return "";
}

}  // namespace nmt
