#pragma once

#include "base/random.h"
#include "base/utf8.h"
#include "segments/bilingual_file.h"
#include "segments/message_format.h"

namespace nmt {

using MadeUpModel = std::function<std::string(const std::string&)>;

inline std::string in_capitals(const std::string& line) { return utf8::to_upper(line); }

// As a bad model would: it moves, drops and repeats words, and with them the codes.
inline MadeUpModel careless_model(uint64_t seed) {
  return [random = RandomStream(seed)](const std::string& line) mutable {
    const std::u32string letters = utf8::decode(utf8::replace_all(utf8::replace_all(line, "｟", " ｟"), "｠", "｠ "));
    std::vector<std::u32string_view> words = utf8::split_on_space(letters);
    std::string text = "<&>\"\\";
    for (; !words.empty(); text += " ") {
      const auto word = words.begin() + static_cast<int64_t>(random.below(words.size()));
      if (random.below(8) > 0) text += utf8::encode(*word);
      if (random.below(8) > 0) words.erase(word);
    }
    return text + "ü";
  };
}

inline Filling translated_by(const MadeUpModel& model, const Segment& segment) {
  std::vector<LineAnswer> answers;
  for (const std::string& line : segment.lines())
    answers.push_back({{model(line)}, {.confidence = 0.5, .bytes = line.size(), .is_all_from_memory = false}});
  return segment.fill(answers);
}

inline std::string filled_by(const MadeUpModel& model, const BilingualFile& file, bool model_keeps_codes = true) {
  static const Masker kVariables = variables_of_messages({});
  std::vector<std::optional<Filling>> fillings;
  fillings.reserve(file.segments.size());
  for (const OpenSegment& each : file.segments)
    fillings.emplace_back(
        translated_by(model, Segment(each.source, {model_keeps_codes, kVariables, true}, each.keeps_order)));
  return file.filled(fillings);
}

}  // namespace nmt
