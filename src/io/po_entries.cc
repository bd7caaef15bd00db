#include "io/po_entries.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "io/languages.h"

namespace nmt {
namespace {

constexpr size_t kMostEntryBytes = size_t{16} << 20U;
constexpr size_t kMostKeywordsInAnEntry = 100;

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

bool is_all_utf8(const PoEntry& entry) {
  return utf8::is_valid(entry.source) && utf8::is_valid(entry.plural_source.value_or("")) &&
         std::ranges::all_of(entry.translations, utf8::is_valid);
}

}  // namespace

// Without its comments. An entry ends where a second source, or what comes before one, starts.
bool PoEntries::next_entry_text(std::string& text, PoLines& lines) {
  text.clear();
  lines = {};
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
    if (lines.first == 0 && kind != PoLine::kFlags) lines.first = lines_.lines_read();
    if (lines.first_translation == 0 && kind == PoLine::kTranslation) lines.first_translation = lines_.lines_read();
    lines.last = lines_.lines_read();
    if (text.size() <= kMostEntryBytes) text.append(utf8::trim(line)).push_back('\n');
  }
  return lines.first > 0;
}

PoEntry PoEntries::parse(const std::string& text) {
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

bool PoEntries::next(PoEntry& entry, PoLines& lines) {
  std::string text;
  if (!next_entry_text(text, lines)) return false;
  entry = parse(text);
  if (entry.is_header()) {  // Even with a fault, since it is read before its encoding is known.
    header_ = {.source_language = language_in_header(entry.field("X-Source-Language")),
               .target_language = language_in_header(entry.field("Language")),
               .encoding = lines_.has_mark() ? "" : encoding_in(entry.field("Content-Type")),
               .plural_forms = entry.field("Plural-Forms")};
  }
  return true;
}

}  // namespace nmt
