#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

// How a glossary's terms and a memory's match stand in a source, in training and in translation alike:
//
//   Open the｟[｠ toolbar｟=｠ Werkzeugband｟]｠.｟~｠ Öffnen Sie das Menü.
//
// The marks are protected tokens. They have no letters, so none is taken for a typed tag or changed by recasing.
namespace nmt {

constexpr std::array<const char*, 3> kHintMarks = {"｟[｠", "｟=｠", "｟]｠"};
constexpr const char* kMatchMark = "｟~｠";

bool is_source_mark(std::string_view token);

struct TermHint {
  size_t begin = 0;  // Of the term, in bytes.
  size_t end = 0;
  std::string translation;
  bool replaces = false;  // The translation stands in the term's place, without marks.
};

// The hints are in order, and don't overlap.
std::string with_hints(std::string_view source, std::span<const TermHint> hints);

// What follows `source` for a match with this translation. Both are masked. Of the match's placeholders, only those
// that the source has are kept.
std::string match_suffix(std::string_view source, std::string_view translation);

}  // namespace nmt
