#pragma once

#include <string>
#include <string_view>

#include "base/files.h"

// What a text file's bytes stand for.
namespace nmt {

enum class Encoding : uint8_t { kUtf8, kUtf16Little, kUtf16Big };

// From a file's first bytes. Refuses, by name, what is no text or would be misread.
Encoding encoding_of(std::string_view start, const Path& path);

// Appends the whole characters of `utf16` as UTF-8, and returns the bytes used. A lone surrogate stays invalid.
size_t append_utf16(std::string_view utf16, Encoding encoding, std::string& text);

// `sample` holds some of the file's lines that aren't UTF-8, from which their encoding is guessed.
[[noreturn]] void refuse_encoding(const Path& path, int64_t first_bad_line, int64_t bad_lines, std::string_view sample);

// Enough for that guess.
constexpr size_t kEncodingSampleBytes = 16384;

}  // namespace nmt
