#pragma once

#include "cli/command_line.h"

namespace nmt {

// One line of JSON for each file of predictions.
std::string run_bleu(const CommandLine& command);

}  // namespace nmt
