#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "text/opennmt/casing.h"
#include "text/opennmt/subwords.h"

// Byte pair encoding (Sennrich et al., 2016), with dropout (Provilkov et al., 2020).
namespace nmt::opennmt {
namespace {

std::vector<std::string_view> fields_of(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (const auto field : std::views::split(text, separator)) fields.emplace_back(field.begin(), field.end());
  return fields;
}

class Bpe final : public Subwords {
 public:
  Bpe(std::string codes, const std::vector<std::string>& allowed, Settings settings, const std::string& name)
      : allowed_(allowed.begin(), allowed.end()), settings_(std::move(settings)) {
    if (codes.starts_with("\xEF\xBB\xBF#version"))
      throw UserError(
          "in {}, bpe_model_path starts with a byte-order mark, with which OpenNMT-tf splits words in another way. "
          "Save "
          "it without one. If a model was trained with the mark, remove the whole first line instead.",
          name);
    std::erase(codes, '\r');
    bool is_first = true;
    for (const std::string_view line : fields_of(codes, '\n')) {
      if (std::exchange(is_first, false) && take_header(line, name)) continue;
      const size_t gap = line.find(' ');
      if (gap == std::string_view::npos) continue;
      std::string joined = std::string(line.substr(0, gap)).append(line.substr(gap + 1));
      merges_.try_emplace(std::move(joined), Merge{merges_.size(), gap});
    }
    if (merges_.empty()) throw UserError("in {}, bpe_model_path holds no merges. Name the file of BPE's codes.", name);
  }

  Tokens split(const Token& word, const Draws* draws) const override {
    if (word.text.size() > kLongestWord) return {word};
    Tokens pieces;
    for (const std::string_view text : pieces_of(word.text, draws))
      pieces.push_back({.text = std::string(text), .joins_right = true});
    give_joints_of(word, pieces);
    if (allowed_.empty()) return pieces;
    Tokens known;
    for (size_t i = 0; i < pieces.size(); ++i) undo_merges(std::move(pieces[i]), i == 0, i + 1 == pieces.size(), known);
    return known;
  }

 private:
  static constexpr size_t kNoMerge = SIZE_MAX;
  static constexpr size_t kLongestWord = 16384;  // In bytes. Merging takes the square of that.

  // A merge is known by what it makes, however that is cut.
  struct Merge {
    size_t rank;
    size_t left_bytes;
  };

  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  // subword-nmt's has a version, and that of OpenNMT's Lua scripts has its options.
  bool take_header(std::string_view line, const std::string& name) {
    if (line.starts_with("#version:")) {
      if (!line.ends_with(" 0.1") && !line.ends_with(" 0.2"))
        throw UserError("in {}, bpe_model_path has the unknown {}.", name, line.substr(1, 40));
      end_is_in_last_letter_ = line.ends_with(" 0.2");
      return true;
    }
    const std::vector<std::string_view> fields = fields_of(line, ';');
    if (fields.size() != 6 || fields[0] != "v3") return false;
    word_start_ = fields[1] == "true" ? fields[4] : "";
    word_end_ = fields[2] == "true" ? fields[5] : "";
    ignores_case_ = fields[3] == "true";
    return true;
  }

  // Of `marked`, the starts of the first symbols and its end. A letter keeps its combining marks, and an escape its
  // digits.
  std::vector<size_t> first_borders(std::string_view word, size_t marked_size) const {
    std::vector<size_t> borders;
    if (!word_start_.empty()) borders.push_back(0);
    for (int digits = 0; const Letter& letter : letters_of(word)) {
      if (digits-- > 0) continue;
      if (letter.bytes == kEscape) digits = kEscapeDigits;
      const auto offset = static_cast<size_t>(letter.bytes.data() - word.data());
      if (offset == 0 || letter.kind() != Kind::kMark) borders.push_back(word_start_.size() + offset);
    }
    if (!word_end_.empty() && !end_is_in_last_letter_) borders.push_back(marked_size - word_end_.size());
    borders.push_back(marked_size);
    return borders;
  }

  void merge_all(std::string_view marked, std::vector<size_t>& borders, const Draws* draws) const {
    const auto rank_at = [&](size_t left) {
      const auto found = merges_.find(marked.substr(borders[left], borders[left + 2] - borders[left]));
      return found != merges_.end() ? found->second.rank : kNoMerge;
    };
    const bool drops = draws != nullptr && draws->bpe_dropout > 0;
    std::vector<size_t> ranks;  // Of each symbol with the next.
    while (ranks.size() + 2 < borders.size()) ranks.push_back(rank_at(ranks.size()));
    while (true) {
      size_t best = kNoMerge;
      size_t at = 0;
      for (size_t i = 0; i < ranks.size(); ++i) {
        if (ranks[i] < best && !(drops && draws->random->uniform() < draws->bpe_dropout)) best = ranks[at = i];
      }
      if (best == kNoMerge) return;
      borders.erase(borders.begin() + static_cast<ptrdiff_t>(at) + 1);
      ranks.erase(ranks.begin() + static_cast<ptrdiff_t>(at));
      if (at > 0) ranks[at - 1] = rank_at(at - 1);
      if (at < ranks.size()) ranks[at] = rank_at(at);
    }
  }

  std::vector<std::string_view> pieces_of(const std::string& word, const Draws* draws) const {
    Token seen{word};
    if (ignores_case_) make_lower_case(seen, "");
    const std::string marked = word_start_ + seen.text + word_end_;
    std::vector<size_t> borders = first_borders(seen.text, marked.size());
    merge_all(marked, borders, draws);
    // A small letter may have other bytes than its capital, so the word is cut by code points.
    std::vector<std::string_view> pieces;
    size_t in_seen = 0;
    size_t in_word = 0;
    for (const size_t border : borders) {
      const size_t start = in_word;
      while (in_seen + word_start_.size() < border && in_seen < seen.text.size()) {
        utf8::next(seen.text, in_seen);
        utf8::next(word, in_word);
      }
      if (in_word > start) pieces.push_back(std::string_view(word).substr(start, in_word - start));
    }
    return pieces;
  }

  // The restricted vocabulary has its tokens as they are written.
  bool is_allowed(const Token& piece, bool is_first, bool is_last) const {
    const bool is_bare_left = piece.is_preserved && is_first;
    std::string written = piece.text;
    if (settings_.joiner_annotate && !settings_.joiner_new) {
      if (piece.joins_left && !is_bare_left) written.insert(0, settings_.joiner);
      if (piece.joins_right && !(piece.is_preserved && is_last)) written += settings_.joiner;
    } else if (settings_.spacer_annotate && !settings_.spacer_new && !piece.joins_left && !is_bare_left) {
      written.insert(0, kSpacerMark);
    }
    return allowed_.contains(written);
  }

  void undo_merges(Token piece, bool is_first, bool is_last, Tokens& known) const {
    const std::string start = is_first ? word_start_ : "";
    const auto merge = is_allowed(piece, is_first, is_last)
                           ? merges_.end()
                           : merges_.find(start + piece.text + (is_last ? word_end_ : ""));
    if (merge == merges_.end()) return known.push_back(std::move(piece));
    const size_t cut =
        std::clamp(merge->second.left_bytes, start.size(), start.size() + piece.text.size()) - start.size();
    // A merge that only added the word's start or end leaves an empty piece, whose joiners the original writes.
    if (piece.text.empty() || (cut == 0 && !is_first) || (cut == piece.text.size() && !is_last))
      return known.push_back(std::move(piece));
    undo_merges({.text = piece.text.substr(0, cut),
                 .joins_left = is_first && piece.joins_left,
                 .joins_right = true,
                 .is_preserved = is_first && piece.joins_left && piece.is_preserved},
                is_first, false, known);
    undo_merges({.text = piece.text.substr(cut),
                 .joins_right = !is_last || piece.joins_right,
                 .is_preserved = is_last && piece.joins_right && piece.is_preserved},
                false, is_last, known);
  }

  std::unordered_set<std::string> allowed_;
  Settings settings_;
  std::unordered_map<std::string, Merge, Hash, std::equal_to<>> merges_;
  std::string word_start_;
  std::string word_end_ = "</w>";
  bool end_is_in_last_letter_ = false;
  bool ignores_case_ = false;
};

}  // namespace

std::unique_ptr<Subwords> make_bpe(std::string codes, const std::vector<std::string>& allowed, const Settings& settings,
                                   const std::string& name) {
  return std::make_unique<Bpe>(std::move(codes), allowed, settings, name);
}

}  // namespace nmt::opennmt
