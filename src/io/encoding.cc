#include "io/encoding.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/shell_quote.h"
#include "base/units.h"

namespace nmt {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  std::string_view magic;
  const char* name;
  size_t offset = 0;
};

constexpr std::array kOtherFormats = {OtherFormat{"PK\x03\x04", "a zip archive or an office document"},
                                      OtherFormat{"\xd0\xcf\x11\xe0", "an office document"},
                                      OtherFormat{"%PDF-", "a PDF document"},
                                      OtherFormat{"\xfd\x37zXZ", "an xz archive"},
                                      OtherFormat{"1AY&SY", "a bzip2 archive", 4},
                                      OtherFormat{"7z\xbc\xaf", "a 7-Zip archive"},
                                      OtherFormat{"Rar!\x1a", "a RAR archive"},
                                      OtherFormat{"ustar\0"sv, "a tar archive", 257},
                                      OtherFormat{"ustar  \0"sv, "a tar archive", 257},
                                      OtherFormat{"\x1f\x8b", "an archive inside an archive"},
                                      OtherFormat{"PAR1\x15", "a Parquet file"},
                                      OtherFormat{"ARROW1\0"sv, "an Arrow file"},
                                      OtherFormat{"SQLite format 3\0"sv, "an SQLite database, as an .sdltm file is"},
                                      OtherFormat{"\xde\x12\x04\x95", "a compiled gettext (MO) file"}};

std::string command_to_convert(std::string_view start, const Path& path) {
  const std::string file = shell_quote(absolute(path).string());
  const std::string ending = ascii_lowercase(path.extension());
  if (start.starts_with("PAR1")) {
    return " With pandas and pyarrow installed, this makes a corpus of it:\npython3 -c 'import sys, pandas; "
           "pandas.read_parquet(sys.argv[1]).to_json(\"corpus.jsonl\", orient=\"records\", lines=True)' " +
           file;
  }
  if (ending != ".xlsx" && ending != ".xls" && ending != ".ods") return "";
  return " Save it as CSV UTF-8 in the spreadsheet, or run:\nsoffice --headless --convert-to 'csv:Text - txt - csv "
         "(StarCalc):44,34,76' " +
         file;
}

// Escape is left out, since coloured logs are text.
bool is_control(char byte) { return byte >= 0 && byte < ' ' && (byte < '\t' || byte > '\r') && byte != '\033'; }

}  // namespace

void refuse_binary(std::string_view start, const Path& path) {
  const auto refuse = [&](std::string_view what) {
    throw UserError("'{}' is {}. Unpack or save it as plain UTF-8 text; gzip and zstd are fine too.{}", path.string(),
                    what, command_to_convert(start, path));
  };
  for (const auto& [magic, name, offset] : kOtherFormats) {
    if (start.size() >= offset && start.substr(offset).starts_with(magic)) refuse(name);
  }
  if (!marked_encoding(start).empty()) return;
  // Zero bytes are valid UTF-8, so nothing later would notice.
  if (start.size() >= 16 && std::ranges::count(start, '\0') * 3 > std::ssize(start))
    refuse("not UTF-8: it is full of zero bytes, like UTF-16 without a byte-order mark, or a binary file");
  // A tenth of random bytes are control characters.
  if (const int64_t controls = std::ranges::count_if(start, is_control);
      controls >= 8 && controls * 20 > std::ssize(start))
    refuse("a binary file, not text");
}

std::string marked_encoding(std::string_view start) {
  UErrorCode status = U_ZERO_ERROR;
  const char* found = ucnv_detectUnicodeSignature(start.data(), static_cast<int32_t>(start.size()), nullptr, &status);
  const std::string name = found != nullptr ? found : "";
  return name.starts_with("UTF-16") || name.starts_with("UTF-32") ? name : "";  // UTF-7's mark is ordinary text.
}

TextDecoder::TextDecoder(const std::string& encoding, Path path)
    : path_(std::move(path)), encoding_(encoding), converter_(nullptr, ucnv_close) {
  if (encoding.empty()) return;
  UErrorCode status = U_ZERO_ERROR;
  converter_.reset(ucnv_open(encoding.c_str(), &status));
  ucnv_setToUCallBack(converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status))
    throw UserError("'{}' has the encoding '{}', which is unknown. Save it as UTF-8.", path_.string(), encoding);
}

void TextDecoder::append(std::string_view bytes, bool is_last, std::string& text) {
  if (!converter_) {
    text += bytes;
    return;
  }
  std::u16string units(2 * bytes.size() + 16, 0);  // Room enough that no letter is cut in two.
  char16_t* end = units.data();
  const char* next = bytes.empty() ? "" : &bytes.front();
  UErrorCode status = U_ZERO_ERROR;
  ucnv_toUnicode(converter_.get(), &end, end + units.size(), &next, next + bytes.size(), nullptr,
                 static_cast<UBool>(is_last), &status);
  if (U_FAILURE(status)) {
    throw UserError(
        "'{}' should be {} text, but it {}. Copy it again, or save it as UTF-8.", path_.string(), encoding_,
        status == U_TRUNCATED_CHAR_FOUND ? "ends in the middle of a letter" : "has bytes that are no letter");
  }
  icu::UnicodeString(units.data(), static_cast<int32_t>(end - units.data())).toUTF8String(text);
}

std::optional<std::string> WholeText::encoded(bool is_xml) const {
  if (encoding.empty()) return text;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  ucnv_setFromUCallBack(converter.getAlias(), is_xml ? UCNV_FROM_U_CALLBACK_ESCAPE : UCNV_FROM_U_CALLBACK_STOP,
                        is_xml ? UCNV_ESCAPE_XML_DEC : nullptr, nullptr, nullptr, &status);
  const icu::UnicodeString units = icu::UnicodeString::fromUTF8(text);
  UErrorCode of_measuring = status;
  std::string bytes(units.extract(nullptr, 0, converter.getAlias(), of_measuring), 0);
  units.extract(bytes.data(), static_cast<int32_t>(bytes.size()), converter.getAlias(), status);
  const bool fails =
      U_FAILURE(status) != 0 || (U_FAILURE(of_measuring) != 0 && of_measuring != U_BUFFER_OVERFLOW_ERROR);
  return fails ? std::nullopt : std::optional(bytes);
}

void check_size_of_whole(const std::string& text, const Path& path) {
  if (std::ssize(text) > 256 * kMiB)
    throw UserError("'{}' is larger than 256 MiB. Split it in the tool that made it.", path.string());
}

void refuse_encoding(const Path& path, int64_t first_bad_line, int64_t bad_lines) {
  throw UserError(
      "'{}', line {}: not UTF-8{}. Open the file in the program that made it, and save it as UTF-8. Or, if you know "
      "its encoding, convert it with: iconv -f ENCODING -t UTF-8",
      path.string(), first_bad_line,
      bad_lines > 1 ? fmt::format(", like {} lines in all", format_count(bad_lines)) : "");
}

}  // namespace nmt
