#include "io/documents.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"
#include "base/shell_quote.h"

namespace nmt {
namespace {

constexpr size_t kLongStart = 4096;  // One that is valid for this long, and then cut, is no coincidence.
constexpr std::array<std::string_view, 9> kDocumentRoots = {"tmx",    "xliff",  "html",   "resources", "TS",
                                                            "srcset", "refset", "tstset", "dataset"};

std::string_view trim_lines(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text = trim_lines(text.substr(line.size()));
  return trim_lines(line);
}

bool is_xml(std::string_view text) {
  const size_t end = text.find('>');
  if (!text.starts_with('<') || end == std::string_view::npos) return false;
  const std::string_view name = text.substr(1, text.find_first_of(" \t\r\n>") - 1);
  const std::string_view rest = text.substr(end + 1);
  if (name == "!DOCTYPE" || name == "!doctype") return trim_lines(rest).starts_with('<');
  if (!trim_lines(rest).starts_with('<')) return false;
  if (name == "?xml" || std::ranges::count(kDocumentRoots, name) > 0) return true;
  // Any other root stands on a line of its own, and closes only at the end.
  if (!rest.starts_with('\n') && !rest.starts_with("\r\n")) return false;
  const std::string closing = fmt::format("</{}>", name);
  const size_t closed = rest.find(closing);
  if (closed != std::string_view::npos) return closed + closing.size() == rest.size();
  const auto lines = std::ranges::count(rest, '\n');
  int64_t nested = 0;
  for (size_t at = rest.find('\n'); at != std::string_view::npos; at = rest.find('\n', at + 1))
    nested += rest.substr(at + 1).starts_with(' ') || rest.substr(at + 1).starts_with('\t') ? 1 : 0;
  return rest.size() >= kLongStart && nested * 10 > lines * 9;
}

// `[1]`, `["a"]` and `{}` are valid JSON too, but more likely a line of text.
bool is_json(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with('[')) return false;
  if (text.find("\":") == std::string_view::npos && text.find("\",") == std::string_view::npos) return false;
  try {
    return !Json::parse(text).empty();
  } catch (const Json::parse_error& error) {
    return text.size() >= kLongStart && error.byte > text.size();
  } catch (const Json::exception&) {
    return false;
  }
}

bool is_json_lines(std::string_view text) {
  constexpr int kLinesTried = 5;
  for (int line = 0; line < kLinesTried && !text.empty(); ++line) {
    if (!text.starts_with('{') || !is_json(take_line(text))) return false;
  }
  return true;
}

bool is_po(std::string_view text) {
  while (text.starts_with('#')) take_line(text);
  return (text.starts_with("msgid \"") || text.starts_with("msgctxt \"")) &&
         text.find("\nmsgstr") != std::string_view::npos;
}

}  // namespace

void refuse_document(std::string_view start, const Path& path) {
  start = trim_lines(start);
  if (start.empty()) return;
  const auto refuse = [&](std::string_view what, std::string_view hint = "") {
    throw UserError("'{}' is {}, not plain text. Take its sentences out, one a line.{}", path.string(), what, hint);
  };
  if (is_xml(start)) {
    const bool is_tmx = start.find("<tmx") != std::string_view::npos;
    if (start.find("<xliff") != std::string_view::npos)
      refuse("an XLIFF (XML) document", " As a corpus or a validation set, it is read if its name ends in .xlf.");
    refuse(is_tmx ? "a TMX (XML) document" : "an XML or HTML document",
           is_tmx ? " As a corpus or a validation set, it is read if its name ends in .tmx." : "");
  }
  if (is_json(start)) refuse("a JSON document");
  if (is_json_lines(start))
    refuse("a JSON Lines document", " As a corpus or a validation set, it is read if its name ends in .jsonl.");
  if (is_po(start))
    refuse("a gettext PO document", " As a corpus or a validation set, it is read if its name ends in .po.");
}

void refuse_document_to_translate(std::string_view start, const Path& path) {
  start = trim_lines(start);
  const auto ask_for_ending = [&](std::string_view what, std::string_view ending) {
    throw UserError("'{}' is {} document, not plain text. It is translated as one from a file whose name ends in {}.",
                    path.string(), what, ending);
  };
  const auto ask_for_xliff = [&](std::string_view what, std::string_view otherwise = "") {
    throw UserError(
        "'{0}' is {1}, not plain text.{2} Make an XLIFF file of it in your CAT tool, or with Tikal from the Okapi "
        "Framework, "
        "which also puts the translation back:\ntikal -x {3} -sl en -tl de -seg -nocopy",
        path.string(), what, otherwise, shell_quote(path.string()));
  };
  if (is_xml(start) && start.find("<xliff") != std::string_view::npos) ask_for_ending("an XLIFF (XML)", ".xlf");
  if (is_po(start)) ask_for_ending("a gettext PO", ".po");
  if (is_xml(start))
    ask_for_xliff(start.find("<tmx") != std::string_view::npos ? "a TMX (XML) document" : "an XML or HTML document");
  if (is_json(start)) ask_for_xliff("a JSON document");
  if (!start.empty() && is_json_lines(start)) refuse_document(start, path);
  if (start.starts_with("PK\x03\x04"))
    ask_for_xliff("a zip archive or an office document",
                  " If it is a package from Trados or memoQ, unpack it, and give the XLIFF file inside.");
  if (start.starts_with("\xd0\xcf\x11\xe0"))
    ask_for_xliff("an office document", " Save it as .docx, .xlsx or .pptx first.");
  if (start.starts_with("{\\rtf")) ask_for_xliff("an RTF document", " Save it as .docx first.");
  if (start.starts_with("%PDF-")) ask_for_xliff("a PDF document");
}

}  // namespace nmt
