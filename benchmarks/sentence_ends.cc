// Judges the sentence splitter on a file that has one sentence a line: sentence_ends FILE LANGUAGE
// It prints each line that is split, for a reader to judge, and each end that is missed once four lines are joined.
#include <fmt/ranges.h>

#include <regex>

#include "base/utf8.h"
#include "io/line_reader.h"
#include "text/sentences.h"

int main(int count, char** arguments) try {
  using namespace nmt;
  constexpr size_t kLinesJoined = 4;
  if (count != 3) throw std::invalid_argument("usage: sentence_ends FILE LANGUAGE");
  const std::vector<std::string> lines = read_text_lines(arguments[1]);
  const LineSplitter splitter({}, {}, arguments[2]);
  const std::regex final_punctuation(R"(([.!?]|…)("|'|\)|“|”|’|‘|«|»)*$)");
  int split_lines = 0;
  for (const std::string& line : lines) {
    const SplitLine split = splitter.into_sentences(line);
    if (split.sentences.size() > 1) fmt::print("split {}: {}\n", ++split_lines, fmt::join(split.sentences, " | "));
  }
  int ends = 0;
  int found = 0;
  for (size_t first = 0; first + kLinesJoined <= lines.size(); first += kLinesJoined) {
    std::string paragraph;
    std::vector<size_t> true_ends;
    for (size_t i = first; i < first + kLinesJoined; ++i) {
      paragraph += utf8::trim(lines[i]);
      if (i + 1 < first + kLinesJoined && std::regex_search(std::string(utf8::trim(lines[i])), final_punctuation))
        true_ends.push_back(paragraph.size());
      paragraph += ' ';
    }
    const SplitLine split = splitter.into_sentences(paragraph);
    std::set<size_t> found_ends;
    for (size_t i = 0, at = 0; i < split.sentences.size(); ++i)
      found_ends.insert(at += split.gaps[i].size() + split.sentences[i].size());
    for (const size_t end : true_ends) {
      ++ends;
      found += found_ends.contains(end) ? 1 : 0;
      if (!found_ends.contains(end))
        fmt::print("missed: {} | {}\n", paragraph.substr(0, end), paragraph.substr(end + 1));
    }
  }
  fmt::print("{} of {} lines are split; {} of {} ends after final punctuation are found\n", split_lines, lines.size(),
             found, ends);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
