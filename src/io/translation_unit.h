#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What TMX, XLIFF and PO files have in common.
namespace nmt {

// Markup of the original document, inside a segment.
struct InlineCode {
  enum class Kind : uint8_t { kOpening, kClosing, kAlone };
  Kind kind = Kind::kAlone;
  size_t place = 0;     // In the segment's text.
  std::string pairing;  // Joins an opening code to its closing one.
  std::string match;    // Joins a code to its like in the other languages.
  std::string type;     // Such as lb, for a line break.
  std::string native;   // Such as <b>.
};

// Where a file doesn't name a language.
constexpr const char* kUnnamedLanguage = "und";

// A sentence in one language.
struct MarkedText {
  std::string language;  // As normal_language() writes it.
  std::string text;
  std::vector<InlineCode> codes;

  void add_code(InlineCode code) {
    code.place = text.size();
    codes.push_back(std::move(code));
  }
};

// Why a unit gives no pair.
enum class Omission : uint8_t {
  kNone,
  kUntranslated,
  kDraft,
  kRejected,
  kNotForTranslation,
  kObsolete,
  kOnlyCodes,
  kKeyAsSource,
  kUnaligned,
  kOtherLanguages,
  kTooManyCodes,
  kDamaged
};

struct TranslationUnit {
  std::vector<MarkedText> texts;  // In XLIFF and PO, the source and then the target.
  Omission omission = Omission::kNone;
  int64_t line = 0;
  std::string fault;    // Of one that is damaged.
  std::string context;  // A PO message's, which tells it from others with the same source.
};

class UnitSource {
 public:
  virtual ~UnitSource() = default;

  virtual bool next(TranslationUnit& unit) = 0;
  // What the file or its format takes for the source language, once a unit has been read. It may be empty.
  virtual std::string source_language() const = 0;
};

}  // namespace nmt
