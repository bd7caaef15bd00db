#pragma once

#include <span>

#include "cli/command.h"

namespace nmt {

struct CommandLine {
  Arguments arguments;
  Action action;  // Empty for the next two.
  std::string help;
  bool asks_for_version = false;
};

// `words` starts with the program's name.
CommandLine parse_command_line(const std::vector<std::string>& words, std::span<const Command> commands);

}  // namespace nmt
