#pragma once

#include <span>

#include "io/translation_unit.h"
#include "segments/assessment.h"

namespace nmt {

// The InlineCode::type of what stands in the text itself, such as %s.
constexpr const char* kVariableCode = "variable";
// The same, for one that must be told from the text afterwards.
constexpr const char* kDirectiveCode = "directive";

// Takes one line's codes through any model. Each comes back once, and pairs stay nested.
//
// A model with placeholders carries them itself. Any other gets a number for each code that stands alone, and
// translates the text inside each pair once more by itself, so that it can be found in the translation.
class CodedLine {
 public:
  static constexpr size_t kMostCodes = 1000;

  enum class StandIns : uint8_t {
    kPlaceholders,
    kNumbers,
    kOnlyForVariables,  // Placeholders. Other codes are left out, as in a memory that was read without its codes.
  };

  CodedLine(MarkedText source, StandIns kind, bool keeps_order);

  // What the model must translate: the line, and then any phrases.
  const std::vector<std::string>& lines() const { return lines_; }

  // `answers` are those of lines(). What there is to say of the result is added to `assessment`.
  MarkedText restore(std::span<const LineAnswer> answers, size_t rank, Assessment& assessment) const;

 private:
  struct Placed {
    size_t code;
    size_t place;
  };
  struct Draft {
    std::string text;
    std::vector<Placed> codes;
    bool has_guess = false;
  };

  bool is_paired(size_t code) const { return partners_[code] != code; }
  bool is_variable(size_t code) const;
  bool is_lone_variable(size_t code) const { return is_variable(code) && !is_paired(code); }
  bool is_at_start(size_t code) const;
  bool is_at_end(size_t code) const;
  void choose_stand_ins(StandIns kind);
  void add_phrases();
  Draft take_stand_ins(std::string_view translation) const;
  void place_missing_codes(std::span<const LineAnswer> answers, Draft& draft) const;
  size_t guess_place(size_t code, std::string_view text) const;
  bool is_well_ordered(const std::vector<Placed>& codes) const;

  MarkedText source_;
  bool keeps_order_;
  std::vector<size_t> partners_;        // These three are by code. One without a partner has itself.
  std::vector<std::string> stand_ins_;  // Empty for one that the model doesn't see.
  std::vector<size_t> phrases_;         // Of an opening one: its place in `lines_`, or 0.
  std::vector<std::string> lines_;
};

}  // namespace nmt
