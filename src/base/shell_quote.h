#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace nmt {

// One word of a command that we print for the user to paste. The shell takes none of it for syntax.
inline std::string shell_quote(std::string_view word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./=";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + "'";
}

inline std::string shell_command(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) command += (command.empty() ? "" : " ") + shell_quote(word);
  return command;
}

// Each of `names` goes with its one value.
inline std::vector<std::string> without_options(const std::vector<std::string>& words,
                                                const std::set<std::string>& names) {
  std::vector<std::string> kept;
  for (size_t i = 0; i < words.size(); ++i) {
    if (names.contains(words[i])) {
      ++i;
    } else if (!names.contains(words[i].substr(0, words[i].find('=')))) {
      kept.push_back(words[i]);
    }
  }
  return kept;
}

}  // namespace nmt
