#pragma once

#include <functional>

#include "text/abbreviations.h"
#include "text/masker.h"

namespace nmt {

// A line is gaps[0] + sentences[0] + gaps[1] + ... + gaps.back(). A gap holds spaces, block tags, the syntax of plural
// messages, and tags that reach over several sentences.
struct SplitLine {
  std::vector<std::string> gaps;
  std::vector<std::string> sentences;
  bool has_message = false;

  // A space between two sentences comes and goes as the translation's script wants it.
  std::string join(const std::vector<std::string>& translations) const;
};

// HTML's elements that stand on lines of their own, and <br>.
const std::set<std::string, std::less<>>& block_tag_names();
// Whether no sentence reaches over this placeholder of `line`.
bool is_block_edge(const Placeholder& each, std::string_view line);

// In tokens. A model may leave out parts of a source that is far longer than any it was trained on.
constexpr int64_t longest_familiar(int64_t longest_trained) { return longest_trained * 5 / 4 + 4; }

// In tokens. A longer source's translation would hardly fit into the search's limit, so it is translated in parts.
int64_t longest_in_one_piece(int64_t maximum_decoding_length, int64_t longest_trained);

// Cuts a line into the parts that are translated apart. Safe to share between threads.
class LineSplitter {
 public:
  // `masker` is the model's. Markup and messages are recognized even if it masks none. `language` may be empty.
  LineSplitter(const Masker& masker, const std::vector<std::string>& protected_tokens, const std::string& language);

  // No sentence ends inside a placeholder, or inside a pair of tags unless both lie between sentences.
  SplitLine into_sentences(std::string_view line) const { return split(line, true); }

  // Only at the syntax of plural messages, which a model can't be trusted to keep in order.
  SplitLine into_branches(std::string_view line) const { return split(line, false); }

  // Halves each sentence for which `is_too_long` holds, at a clause or else a word, until it doesn't. True if any was.
  bool shorten(SplitLine& line, const std::function<bool(std::string_view)>& is_too_long) const;

  const Masker& masker() const { return masker_; }

 private:
  SplitLine split(std::string_view line, bool at_sentences) const;

  Masker masker_;
  StopRules rules_;
};

}  // namespace nmt
