#pragma once

#include "cli/command_line.h"
#include "cli/commands/commands.h"

namespace nmt {

inline CommandLine parse_words(std::vector<std::string> words) {
  words.insert(words.begin(), "nmt-train");
  return parse_command_line(words, all_commands());
}

}  // namespace nmt
