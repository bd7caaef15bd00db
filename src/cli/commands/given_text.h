#pragma once

#include "cli/command.h"
#include "init/new_project.h"

// What `init` and `clean` share: the options that name text, and the use of a model as it is.
namespace nmt {

// `own` follows the options for languages and columns.
std::vector<Option> with_text_options(const Option& output_dir, const std::vector<Option>& own);

// Refuses what can be told from the options alone.
void check_text_options(const Arguments& given);
TextRequest text_request(const char* command, const Arguments& given);

// With the beam that init's recipes have.
std::vector<std::string> translate_with(const RunOptions& options, const Path& model, const Prefixes& prefixes,
                                        const std::vector<std::string>& lines);

}  // namespace nmt
