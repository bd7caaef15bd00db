#include "base/encoding.h"

#include <unicode/ucsdet.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>

#include "base/error.h"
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
                                      OtherFormat{"\xff\xfe\0\0"sv, "UTF-32 text"},
                                      OtherFormat{"\0\0\xfe\xff"sv, "UTF-32 text"}};

// Its zero bytes are valid UTF-8, so nothing later would notice.
bool is_unmarked_utf16(std::string_view start) {
  return start.size() >= 16 && std::ranges::count(start, '\0') * 3 > std::ssize(start);
}

std::string likely_encoding(std::string_view sample) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  sample = sample.substr(0, kEncodingSampleBytes);
  ucsdet_setText(detector.getAlias(), sample.data(), static_cast<int32_t>(sample.size()), &status);
  const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &status);
  const std::string name = match != nullptr && U_SUCCESS(status) ? ucsdet_getName(match, &status) : "";
  // A few words may match nothing, or UTF-16 by chance. Windows-1252 is the commonest cause, and holds all of Latin-1.
  return name.empty() || name.starts_with("UTF") || name == "ISO-8859-1" ? "windows-1252" : name;
}

}  // namespace

Encoding encoding_of(std::string_view start, const Path& path) {
  for (const auto& [magic, name, offset] : kOtherFormats) {
    if (start.size() < offset || !start.substr(offset).starts_with(magic)) continue;
    throw UserError("'{}' is {}. Unpack or save it as plain UTF-8 text; gzip and zstd are fine too.", path.string(),
                    name);
  }
  if (start.starts_with("\xff\xfe")) return Encoding::kUtf16Little;
  if (start.starts_with("\xfe\xff")) return Encoding::kUtf16Big;
  if (is_unmarked_utf16(start)) {
    throw UserError(
        "'{}' is not UTF-8: it is full of zero bytes, like UTF-16 without a byte-order mark. Save it as UTF-8.",
        path.string());
  }
  return Encoding::kUtf8;
}

size_t append_utf16(std::string_view utf16, Encoding encoding, std::string& text) {
  const size_t high = encoding == Encoding::kUtf16Big ? 0 : 1;
  const auto unit_at = [&](size_t at) {
    return static_cast<UChar32>(static_cast<uint8_t>(utf16[at + high]) * 256 +
                                static_cast<uint8_t>(utf16[at + 1 - high]));
  };
  size_t used = 0;
  for (; used + 2 <= utf16.size(); used += 2) {
    UChar32 letter = unit_at(used);
    if (U16_IS_LEAD(letter) && used + 4 > utf16.size()) break;
    if (U16_IS_LEAD(letter) && U16_IS_TRAIL(unit_at(used + 2))) {
      used += 2;
      letter = U16_GET_SUPPLEMENTARY(letter, unit_at(used));
    }
    std::array<uint8_t, U8_MAX_LENGTH> bytes{};
    size_t count = 0;
    U8_APPEND_UNSAFE(bytes, count, letter);
    text.append(reinterpret_cast<const char*>(bytes.data()), count);
  }
  return used;
}

void refuse_encoding(const Path& path, int64_t first_bad_line, int64_t bad_lines, std::string_view sample) {
  throw UserError(
      "'{0}', line {1}: not UTF-8{2}. The likely encoding is {3}. Save the file as UTF-8, or convert it with: iconv -f "
      "{3} "
      "-t UTF-8",
      path.string(), first_bad_line,
      bad_lines > 1 ? fmt::format(", like {} lines in all", format_count(bad_lines)) : "", likely_encoding(sample));
}

}  // namespace nmt
