// A PO file is changed line by line, since libgettextpo would wrap and order all of it anew.

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "io/languages.h"
#include "io/parallel_files.h"
#include "io/plural_forms.h"
#include "io/po_entries.h"
#include "segments/po_message.h"
#include "segments/text_edits.h"

namespace nmt {
namespace {

constexpr std::string_view kNoteStart = "# nmt-train: ";

std::string escaped_for_po(std::string_view text) {
  constexpr std::string_view kSpecial = "\\\"\n\t\r\a\b\f\v";
  constexpr std::string_view kLetters = "\\\"ntrabfv";
  std::string escaped;
  for (const char letter : text) {
    const size_t special = kSpecial.find(letter);
    if (special != std::string_view::npos) escaped.append(1, '\\').push_back(kLetters[special]);
    if (special == std::string_view::npos && static_cast<uint8_t>(letter) >= ' ') escaped += letter;
  }
  return escaped;
}

// A text of several lines starts on a line of its own, as gettext writes it.
std::string po_field(std::string_view keyword, std::string_view text, std::string_view line_end) {
  const bool has_lines = text.find('\n') < text.size() - 1 && !text.empty();
  std::string field = fmt::format("{} {}", keyword, has_lines || text.empty() ? fmt::format("\"\"{}", line_end) : "");
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    field += fmt::format("\"{}\"{}", escaped_for_po(line), line_end);
    text.remove_prefix(line.size());
  }
  return field;
}

std::string with_header_field(const std::string& header, const std::string& name, const std::string& value) {
  const size_t start = ("\n" + header).find("\n" + name + ":");
  const std::string line = name + ": " + value + "\n";
  if (start == std::string::npos) return header + (header.ends_with('\n') ? "" : "\n") + line;
  return header.substr(0, start) + line + header.substr(std::min(header.find('\n', start), header.size() - 1) + 1);
}

class PoFile : public BilingualFile {
 public:
  PoFile(const Path& path, std::string target_language) : path_(path), target_language_(std::move(target_language)) {
    PoEntries entries(path);
    read_text();
    PoLines lines;
    int64_t comments_start = 1;
    for (PoEntry entry; entries.next(entry, lines); comments_start = lines.last + 1) {
      if (entry.is_header() && !header_) take_header(entry, lines, entries.header());
      if (!entry.is_header() && !entry.is_obsolete) consider(entry, lines, comments_start);
    }
    if (!header_ && segments.empty() && translated == 0 && damaged.count() > 0)
      throw UserError("'{}' has no entry of a PO file. If it has one sentence a line, give it the ending .txt.",
                      path.string());
  }

  std::string filled(Fillings fillings) const override {
    TextEdits edits;
    bool has_filled = false;
    bool has_plurals = false;
    for (const OpenMessage& each : messages_) {
      const Fillings own = fillings.first(each.message.sources().size());
      fillings = fillings.subspan(own.size());
      if (!std::ranges::all_of(own, &std::optional<Filling>::has_value)) continue;
      write_message(each, own, edits);
      has_filled = true;
      has_plurals = has_plurals || each.is_plural;
    }
    const auto with_header = [&](bool as_utf8) {
      TextEdits all = edits;
      if (has_filled) write_header(as_utf8, has_plurals, all);
      return all.applied_to(whole_.text);
    };
    if (auto bytes = WholeText{with_header(lacks_charset_), whole_.encoding}.encoded(/*is_xml=*/false)) return *bytes;
    log::note_once(fmt::format("{} can't hold the translations, so the new file is in UTF-8.", whole_.encoding));
    return with_header(/*as_utf8=*/true);
  }

 private:
  struct OpenMessage {
    PoMessage message;
    PoLines lines;
    int64_t comments_start;
    bool is_plural;
    bool is_fuzzy;
  };
  struct Header {
    std::string text;
    PoLines lines;
  };

  void read_text() {
    ByteReader reader(path_);
    while (reader.append_to(whole_.text)) check_size_of_whole(whole_.text, path_);
    decode(marked_encoding(whole_.text));
  }

  void decode(const std::string& encoding) {
    TextDecoder(whole_.encoding = encoding, path_)
        .append(std::exchange(whole_.text, {}), /*is_last=*/true, whole_.text);
    const std::string& text = whole_.text;
    line_starts_ = {0, text.starts_with("\xef\xbb\xbf") ? size_t{3} : 0};
    for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1))
      line_starts_.push_back(at + 1);
    line_starts_.push_back(text.size());
    line_end_ = line(1).ends_with("\r\n") ? "\r\n" : "\n";
  }

  std::string_view line(int64_t number) const {
    return std::string_view(whole_.text)
        .substr(line_starts_.at(number), line_starts_.at(number + 1) - line_starts_[number]);
  }

  void take_header(const PoEntry& entry, const PoLines& lines, const PoHeader& header) {
    header_ = {.lines = lines};
    TextDecoder(header.encoding, path_).append(entry.translations.front(), /*is_last=*/true, header_->text);
    if (!header.encoding.empty()) decode(header.encoding);
    lacks_charset_ =
        whole_.encoding.empty() && utf8::to_lower(entry.field("Content-Type")).find("utf") == std::string::npos;
    names_language_ = !entry.field("Language").empty();
    if (header.source_language != kUnnamedLanguage) source_language_ = header.source_language;
    if (header.target_language != kUnnamedLanguage) named_target_ = header.target_language;
    forms_ = plural_forms_in(header.plural_forms);
  }

  // A template leaves them to the translator.
  void choose_plural_forms() {
    const std::string& language = named_target_.empty() ? target_language_ : named_target_;
    forms_ = plural_forms_in(new_plural_forms_ = plural_forms_of(language));
    if (!forms_.empty()) return;
    if (language.empty())
      throw UserError(
          "'{}' has plural messages, and names no language. Set data.source_language and data.target_language.",
          path_.string());
    throw UserError(
        "'{}' has plural messages, but no valid Plural-Forms, and those of {} are not known here. Start a translation "
        "from it with Poedit or msginit, which write that line.",
        path_.string(), language_name(language));
  }

  std::string flags_of(int64_t comments_start, const PoLines& lines) const {
    std::string flags;
    for (int64_t number = comments_start; number < lines.first; ++number)
      flags += line(number).starts_with("#,") ? line(number) : "";
    return flags;
  }

  void consider(const PoEntry& entry, const PoLines& lines, int64_t comments_start) {
    if (!entry.fault.empty() || lines.first_translation == 0) return damaged.add(lines.first);
    if (utf8::is_blank(entry.source)) return;
    if (!std::ranges::all_of(entry.translations, &std::string::empty)) return void(++translated);
    const std::string flags = flags_of(comments_start, lines);
    if (entry.asks_for_credits() || flags.find("read-only") != std::string::npos) return void(++locked);
    if (entry.plural_source && forms_.empty()) choose_plural_forms();
    PoMessage message(entry, MessageFormat::named_in(flags), forms_);
    const auto has_too_many_codes = [](const MarkedText& source) {
      return source.codes.size() > CodedLine::kMostCodes;
    };
    if (std::ranges::any_of(message.sources(), has_too_many_codes)) return damaged.add(lines.first);
    for (size_t i = 0; const MarkedText& source : message.sources())
      segments.push_back({source, source_language_, named_target_, lines.first, /*keeps_order=*/false,
                          message.as_written(i++), entry.context.value_or("")});
    messages_.push_back({std::move(message), lines, comments_start, entry.plural_source.has_value(), entry.is_fuzzy});
  }

  void replace_translations(const PoLines& lines, std::string fields, TextEdits& edits) const {
    if (!line(lines.last).ends_with('\n')) fields.resize(fields.size() - line_end_.size());
    edits.replace(line_starts_[lines.first_translation], line_starts_[lines.last + 1], std::move(fields));
  }

  // gettext's order: a translator's comments, the program's, the flags, and the earlier source.
  void write_comments(const OpenMessage& message, const std::string& note, TextEdits& edits) const {
    const int64_t end = message.lines.first;
    int64_t first = end;
    while (first > message.comments_start && line(first - 1).starts_with('#')) --first;
    edits.insert(line_starts_[first], fmt::format("{}{}{}", kNoteStart, note, line_end_));
    bool is_fuzzy = message.is_fuzzy;
    int64_t before_earlier_source = end;
    for (int64_t number = end - 1; number >= first; --number) {
      if (line(number).starts_with(kNoteStart)) edits.replace(line_starts_[number], line_starts_[number + 1], "");
      if (line(number).starts_with("#|")) before_earlier_source = number;
      if (line(number).starts_with("#,") && !std::exchange(is_fuzzy, true))
        edits.insert(line_starts_[number] + 2, " fuzzy,");
    }
    if (!is_fuzzy) edits.insert(line_starts_[before_earlier_source], "#, fuzzy" + line_end_);
  }

  void write_message(const OpenMessage& message, Fillings fillings, TextEdits& edits) const {
    Assessment assessment;
    std::string fields;
    for (int form = 0; const std::string& text : message.message.translations(fillings, assessment))
      fields += po_field(message.is_plural ? fmt::format("msgstr[{}]", form++) : "msgstr", text, line_end_);
    write_comments(message, assessment.to_note(), edits);
    replace_translations(message.lines, std::move(fields), edits);
  }

  // Only what a template leaves open, and the translations need.
  void write_header(bool as_utf8, bool has_plurals, TextEdits& edits) const {
    if (!header_ || header_->lines.first_translation == 0) return;
    std::string text = header_->text;
    if (as_utf8) text = with_header_field(text, "Content-Type", "text/plain; charset=UTF-8");
    if (!names_language_ && !target_language_.empty() && file_ending(path_) == ".pot")
      text = with_header_field(text, "Language", utf8::replace_all(target_language_, "-", "_"));
    if (has_plurals && !new_plural_forms_.empty()) text = with_header_field(text, "Plural-Forms", new_plural_forms_);
    if (text != header_->text) replace_translations(header_->lines, po_field("msgstr", text, line_end_), edits);
  }

  Path path_;
  std::string target_language_;
  WholeText whole_;
  std::vector<size_t> line_starts_;  // By the line's number, and then the text's end.
  std::string line_end_;
  std::optional<Header> header_;
  bool lacks_charset_ = false;
  bool names_language_ = false;
  std::string source_language_;
  std::string named_target_;
  std::vector<PluralForm> forms_;
  std::string new_plural_forms_;  // If the header has none.
  std::vector<OpenMessage> messages_;
};

}  // namespace

std::unique_ptr<BilingualFile> open_po_file(const Path& path, const std::string& target_language) {
  if (is_pipe(path)) throw UserError("'{}' is a pipe, and a PO file is read twice. Save it first.", path.string());
  return std::make_unique<PoFile>(path, target_language);
}

}  // namespace nmt
