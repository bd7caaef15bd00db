#pragma once

#include <boost/program_options/options_description.hpp>

#include <string>
#include <vector>

// The run types and their options, as --help describes them.
namespace nmt {

std::vector<std::string> run_type_names();

boost::program_options::options_description global_options();
boost::program_options::options_description options_of(std::string_view run_type);

// Of one run type, or with an empty name, of the program.
std::string help_for(std::string_view run_type);

}  // namespace nmt
