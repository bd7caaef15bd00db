#pragma once

#include <functional>

#include "segments/coded_line.h"
#include "text/masker.h"

namespace nmt {

struct SegmentRules {
  bool model_keeps_codes = false;
  Masker variables;  // What it finds is carried like a code.
  // In a program's message, runs of spaces make columns as tabs do, and a paragraph may be wrapped by hand.
  bool is_message = false;
  std::function<bool(const std::string&)> is_in_memory;  // Whether a line has an exact match. Optional.
};

struct Filling {
  MarkedText text;
  Assessment assessment;
  bool is_as_written = false;  // It translates OpenSegment::as_written.
};

// `text` with each code's markup in its place. `escape` is for the rest.
std::string written_out(const MarkedText& text, const std::function<std::string(std::string_view)>& escape);

// A text as a tool hands it over, with line breaks and codes, turned into a model's lines and back.
class Segment {
 public:
  // With `keeps_order`, the codes come back in the source's order.
  Segment(const MarkedText& source, const SegmentRules& rules, bool keeps_order = false);

  const std::vector<std::string>& lines() const { return lines_; }
  // The places of those that make up the text. The others are phrases, which only help to place codes.
  const std::vector<size_t>& own_lines() const { return own_lines_; }
  bool is_whole_in_memory() const { return is_whole_in_memory_; }

  // `answers` are those of lines(). The assessment is that of the best, whatever the `rank`.
  Filling fill(std::span<const LineAnswer> answers, size_t rank = 0) const;

 private:
  struct Part {
    MarkedText kept;  // What stands before the line.
    std::optional<CodedLine> line;
    size_t width = 0;  // In bytes, if it was wrapped.
  };

  bool take_whole_from_memory(const MarkedText& source, const SegmentRules& rules, bool keeps_order);
  void add_block(const MarkedText& source, const SegmentRules& rules, bool keeps_order);
  void add_line(CodedLine line, std::string_view before, std::string_view after);
  void add_part(const MarkedText& source, size_t width, const SegmentRules& rules, bool keeps_order);

  std::vector<Part> parts_{1};  // The last has no line.
  std::vector<std::string> lines_;
  std::vector<size_t> own_lines_;
  bool is_whole_in_memory_ = false;
};

// Turns what `masker` finds in the text into codes of the type kVariableCode.
MarkedText with_variables_as_codes(const MarkedText& source, const Masker& masker);

}  // namespace nmt
