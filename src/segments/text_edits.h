#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace nmt {

// Changes to a text, by its own places. They mustn't overlap, and those at one place keep their order.
class TextEdits {
 public:
  void replace(size_t begin, size_t end, std::string text) { edits_.push_back({begin, end, std::move(text)}); }
  void insert(size_t place, std::string text) { replace(place, place, std::move(text)); }

  // To the part from `begin` to `end`, which holds them all.
  std::string applied_to(std::string_view text, size_t begin = 0, size_t end = std::string_view::npos) {
    std::ranges::stable_sort(edits_, {}, [](const Edit& edit) { return std::pair(edit.begin, edit.end); });
    std::string result;
    for (const Edit& edit : edits_) {
      result.append(text.substr(begin, edit.begin - begin)).append(edit.text);
      begin = edit.end;
    }
    return result.append(text.substr(begin, end - begin));
  }

 private:
  struct Edit {
    size_t begin;
    size_t end;
    std::string text;
  };
  std::vector<Edit> edits_;
};

}  // namespace nmt
