#include "io/po_units.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "io/languages.h"
#include "io/plural_forms.h"

namespace nmt {
namespace {

constexpr size_t kMostEntryBytes = size_t{16} << 20U;
constexpr size_t kMostKeywordsInAnEntry = 100;
constexpr int kTypicalPlural = 5;  // Not 2, for which some languages have a form of its own.

enum class PoLine : uint8_t { kIgnored, kFlags, kContext, kSource, kTranslation, kOther };

PoLine kind_of_line(std::string_view line) {
  using enum PoLine;
  line = utf8::trim(line);
  if (line.starts_with("#,")) return kFlags;
  if (line.starts_with("#~")) line = utf8::trim(line.substr(2));  // An obsolete entry.
  if (line.empty() || line.starts_with('#') || line.starts_with('|') || line.starts_with("domain ")) return kIgnored;
  if (line.starts_with("msgctxt")) return kContext;
  if (line.starts_with("msgstr")) return kTranslation;
  return line.starts_with("msgid") && !line.starts_with("msgid_plural") ? kSource : kOther;
}

// The library takes quadratic time over the forms of an entry.
bool has_too_many_forms(std::string_view text) {
  size_t forms = 0;
  for (size_t at = text.find("msgstr"); at != std::string_view::npos; at = text.find("msgstr", at + 1)) ++forms;
  return forms > kMostKeywordsInAnEntry;
}

// Nor should it see a comment after a string, which may be a long list of references.
std::string without_trailing_comments(std::string_view text) {
  std::string kept;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool starts_line = at == 0 || text[at - 1] == '\n';
    if (text[at] == '#' && !is_in_string && !starts_line) at = std::min(text.find('\n', at), text.size() - 1);
    kept += text[at];
    if (text[at] == '"' || text[at] == '\n') is_in_string = text[at] == '"' && !is_in_string;
    if (text[at] == '\\' && at + 1 < text.size()) kept += text[++at];
  }
  return kept;
}

// A template's header has the word CHARSET in place of one.
std::string encoding_in(const std::string& content_type) {
  constexpr std::string_view kKey = "charset=";
  const size_t key = content_type.find(kKey);
  if (key == std::string::npos) return "";
  std::string name = content_type.substr(key + kKey.size(), 40);
  name = name.substr(0, name.find_first_of("; "));
  const std::string plain = normal_language(name);
  return plain.starts_with("utf") || plain.ends_with("ascii") || plain == "charset" ? "" : name;
}

// Such as pt-br for pt_BR, and sr-latn for sr@latin. Some headers have the language's name.
std::string language_in_header(const std::string& value) {
  const size_t at = value.find('@');
  std::string code = normal_language(value.substr(0, value.find_first_of("@.")));
  if (!is_known_language(code)) code = language_named(code, {});
  if (code.empty()) return kUnnamedLanguage;
  const std::string script = at != std::string::npos ? subtag_named(value.substr(at + 1)) : "";
  return script.empty() ? code : code.insert(without_region(code).size(), "-" + script);
}

// GNOME and KDE ask for the translators' names with a message.
bool asks_for_credits(const PoEntry& entry) {
  return entry.source == "translator-credits" || entry.source == "translator_credits" ||
         entry.context.value_or("").ends_with(" OF TRANSLATORS");
}

Omission omission_of_entry(const PoEntry& entry) {
  if (entry.is_obsolete) return Omission::kObsolete;
  if (entry.is_fuzzy) return Omission::kDraft;
  return asks_for_credits(entry) ? Omission::kKeyAsSource : Omission::kNone;
}

bool is_all_utf8(const PoEntry& entry) {
  return utf8::is_valid(entry.source) && utf8::is_valid(entry.plural_source.value_or("")) &&
         std::ranges::all_of(entry.translations, utf8::is_valid);
}

}  // namespace

// Without its comments. An entry ends where a second source, or what comes before one, starts.
bool PoUnits::next_entry_text(EntryText& entry) {
  entry = {};
  bool has_source = false;
  for (std::string line; next_line_ || lines_.next(line);) {
    if (next_line_) line = std::move(*next_line_);
    next_line_.reset();
    const PoLine kind = kind_of_line(line);
    if (kind == PoLine::kIgnored) continue;
    if (has_source && kind != PoLine::kTranslation && kind != PoLine::kOther) {
      next_line_ = std::move(line);
      break;
    }
    has_source = has_source || kind == PoLine::kSource || kind == PoLine::kTranslation;
    if (entry.line == 0 && kind != PoLine::kFlags) entry.line = lines_.lines_read();
    if (entry.text.size() <= kMostEntryBytes) entry.text.append(utf8::trim(line)).push_back('\n');
  }
  return entry.line > 0;
}

PoEntry PoUnits::parse(const std::string& text) {
  if (text.size() > kMostEntryBytes) return {.fault = "an entry is larger than 16 MiB"};
  if (has_too_many_forms(text)) return {.fault = "an entry has over 100 plural forms"};
  if (text.find('\0') != std::string::npos) return {.fault = "an entry has a zero byte"};
  TextDecoder decoder(header_.encoding, lines_.path());
  std::string decoded;
  try {
    decoder.append(text, /*is_last=*/true, decoded);
  } catch (const UserError&) {
    return {.fault = fmt::format("not {}, as the header declares", header_.encoding)};
  }
  PoEntry entry = parser_.parse(without_trailing_comments(decoded));
  if (entry.fault.empty() && !is_all_utf8(entry)) entry.fault = "not UTF-8";
  return entry;
}

void PoUnits::read_header(const PoEntry& entry) {
  const std::string plural_forms = entry.field("Plural-Forms");
  header_ = {.source_language = language_in_header(entry.field("X-Source-Language")),
             .target_language = language_in_header(entry.field("Language")),
             .encoding = lines_.has_mark() ? "" : encoding_in(entry.field("Content-Type")),
             .singular_form = plural_form_for(1, plural_forms).value_or(0),
             .plural_form = plural_form_for(kTypicalPlural, plural_forms).value_or(1)};
}

void PoUnits::add_units(const PoEntry& entry, int64_t line) {
  const auto add = [&](const std::string& source, int form) {
    const std::string translation = form < std::ssize(entry.translations) ? entry.translations[form] : "";
    ready_.push_back(
        {{{header_.source_language, source}, {header_.target_language, translation}}, omission_of_entry(entry), line});
  };
  if (!entry.plural_source) return add(entry.source, 0);
  // A language's only form, as Japanese has, translates the plural.
  const bool has_one_form = entry.translations.size() == 1 && header_.singular_form == 0;
  const int plural_form = has_one_form ? 0 : header_.plural_form;
  if (header_.singular_form != plural_form) add(entry.source, header_.singular_form);
  add(*entry.plural_source, plural_form);
}

bool PoUnits::next(TranslationUnit& unit) {
  for (EntryText text; ready_.empty() && next_entry_text(text);) {
    const PoEntry entry = parse(text.text);
    if (entry.is_header()) {  // Even with a fault, since it is read before its encoding is known.
      read_header(entry);
    } else if (!entry.fault.empty()) {
      ready_.push_back({.omission = Omission::kDamaged, .line = text.line, .fault = entry.fault});
    } else {
      add_units(entry, text.line);
    }
  }
  if (ready_.empty()) return false;
  unit = std::move(ready_.front());
  ready_.pop_front();
  return true;
}

}  // namespace nmt
