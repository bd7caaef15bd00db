#include "io/column_titles.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

using TitleWords = std::set<std::string, std::less<>>;

constexpr size_t kLongestTitle = 80;
constexpr size_t kMostLocalesOfTitles = 4;

const TitleWords kSourceWords = {"source",       "src",    "original", "input",  "quelle",   "quelltext",
                                 "ausgangstext", "origen", "origine",  "fuente", "оригинал", "原文"};
const TitleWords kTargetWords = {"target",     "tgt",        "trg",        "translation", "translations", "translated",
                                 "reference",  "output",     "ziel",       "zieltext",    "übersetzung",  "cible",
                                 "traduction", "traducción", "traduzione", "tradução",    "vertaling",    "destino",
                                 "перевод",    "译文",       "訳文"};
const TitleWords kFillerWords = {"text", "texts",  "sentence", "sentences", "sent",   "segment", "string",
                                 "term", "phrase", "lang",     "language",  "locale", "content"};
const TitleWords kAsideWords = {"key",       "keys",      "comment",   "comments",    "note",        "notes",
                                "context",   "status",    "state",     "author",      "description", "translator",
                                "date",      "file",      "url",       "domain",      "type",        "category",
                                "label",     "name",      "score",     "index",       "location",    "number",
                                "kommentar", "bemerkung", "anmerkung", "commentaire", "comentario"};
// Codes of two letters that are also everyday words or headings.
const TitleWords kOrdinaryWords = {"am", "an", "as", "be", "hi", "he", "id", "is",
                                   "it", "my", "no", "nr", "oh", "or", "so", "to"};

bool is_small_letter(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_capital_letter(char letter) { return letter >= 'A' && letter <= 'Z'; }

// In lower case. sourceText is two words.
std::vector<std::string> words_of_title(std::string_view title) {
  constexpr std::string_view kBetweenWords = " _-.:/\"";
  std::vector<std::string> words(1);
  for (size_t i = 0; i < title.size(); ++i) {
    const bool is_between = kBetweenWords.find(title[i]) != std::string_view::npos;
    if (is_between || (i > 0 && is_small_letter(title[i - 1]) && is_capital_letter(title[i]))) words.emplace_back();
    if (!is_between) words.back() += title[i];
  }
  std::erase(words, "");
  for (std::string& word : words) word = utf8::to_lower(word);
  return words;
}

class TitleReader {
 public:
  explicit TitleReader(const ReadOptions& options) {
    for (const std::string& given : {options.source_language, options.target_language}) {
      if (given.empty()) continue;
      given_.insert(without_region(normal_language(given)));
      add_locale(normal_language(given));
    }
  }

  // Languages may then be named in this one.
  void add_locale(const std::string& language) {
    const std::string locale = without_region(language);
    if (is_known_language(locale) && locales_.size() < kMostLocalesOfTitles &&
        std::ranges::count(locales_, locale) == 0)
      locales_.push_back(locale);
  }

  // A title has a meaning only if each of its words has: "Source code" is text.
  ColumnTitle read(const std::string& cell) const {
    ColumnTitle title{.text = std::string(utf8::trim(cell))};
    if (title.text.size() > kLongestTitle || !utf8::is_valid(title.text)) return title;
    const size_t bracket = std::min(title.text.find_first_of("(["), title.text.size());
    const std::string main = title.text.substr(0, bracket);
    std::vector<std::string> words = words_of_title(main);
    title.is_aside = std::ranges::any_of(words, [](const std::string& word) { return kAsideWords.contains(word); });
    if (title.is_aside) return title;
    const size_t all_words = words.size();
    const ColumnTitle::Role role = take_role(words);
    if (!words.empty()) {
      title.language = language_in(words, main);
      if (title.language.empty()) return title;
    }
    title.role = role;
    if (bracket < title.text.size()) read_brackets(title.text.substr(bracket + 1), title);
    if (all_words == 1 && words.size() == 1 && bracket == title.text.size()) weigh_single_word(words.front(), title);
    return title;
  }

 private:
  // Also takes out the words that say nothing.
  static ColumnTitle::Role take_role(std::vector<std::string>& words) {
    const auto take = [&](const TitleWords& these) {
      return std::erase_if(words, [&](const std::string& word) { return these.contains(word); }) > 0;
    };
    take(kFillerWords);
    const bool is_source = take(kSourceWords);
    const bool is_target = take(kTargetWords);
    using enum ColumnTitle::Role;
    return is_source == is_target ? kNone : is_source ? kSource : kTarget;
  }

  bool is_code(const std::string& word) const { return given_.contains(word) || is_known_language(word); }

  // A name, or a name or a code with a script or a region after it. "It is" is not Icelandic Italian.
  std::string language_in(std::span<const std::string> words, const std::string& written) const {
    if (words.empty()) return "";
    const std::string& first = words.front();
    if (words.size() > 1 || !is_code(first)) {
      for (const char* joint : {" ", "", "-"}) {
        std::string named = language_named(fmt::format("{}", fmt::join(words, joint)), locales_);
        if (!named.empty()) return named;
      }
    }
    std::string language = is_code(first) ? usual_code(first) : language_named(first, locales_);
    if (language.empty()) return "";
    if (words.size() > 1 && is_code(first) && utf8::to_lower(written).find(first + " " + words[1]) != std::string::npos)
      return "";
    for (const std::string& word : words.subspan(1)) {
      if (subtag_named(word).empty()) return "";
      language += "-" + subtag_named(word);
    }
    return language;
  }

  static std::string usual_code(const std::string& code) { return code.size() == 3 ? canonical_language(code) : code; }

  // As in "Source (en)" and "Portuguese (Brazil)".
  void read_brackets(std::string inside, ColumnTitle& title) const {
    inside = inside.substr(0, inside.find_first_of("()]"));
    const std::string named = language_in(words_of_title(inside), inside);
    if (title.language.empty() || may_be_same_language(title.language, named)) {
      title.language = named;
    } else if (!subtag_named(inside).empty()) {
      title.language += "-" + subtag_named(inside);
    }
  }

  static void weigh_single_word(const std::string& word, ColumnTitle& title) {
    title.is_code = word.size() <= 3 && std::ranges::all_of(word, is_small_letter);
    const bool is_long_code = word.size() == 3 && word != "eng";
    title.is_doubtful = title.is_code && (is_long_code || kOrdinaryWords.contains(word));
    title.is_heading = word == "id" || word == "no" || word == "nr" || word == "to";
  }

  TitleWords given_;
  std::vector<std::string> locales_;
};

}  // namespace

// "Angličtina" is a title beside "Čeština".
std::vector<ColumnTitle> read_titles(const std::vector<std::string>& cells, const ReadOptions& options) {
  TitleReader reader(options);
  std::vector<ColumnTitle> titles;
  titles.reserve(cells.size());
  for (const std::string& cell : cells) reader.add_locale(titles.emplace_back(reader.read(cell)).language);
  for (ColumnTitle& title : titles) {
    if (!title.has_meaning()) title = reader.read(title.text);
  }
  return titles;
}

std::vector<ColumnTitle> read_keys(const std::vector<std::string>& keys, const ReadOptions& options) {
  const TitleReader reader(options);
  std::vector<ColumnTitle> titles;
  for (const std::string& key : keys) {
    ColumnTitle& title = titles.emplace_back(reader.read(key));
    const size_t dot = key.rfind('.');
    if (title.has_meaning() || title.is_aside || dot == std::string::npos) continue;
    title = reader.read(key.substr(dot + 1));
    title.text = key;
    title.is_nested = true;
  }
  return titles;
}

}  // namespace nmt
