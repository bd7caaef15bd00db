#pragma once

#include <map>
#include <string>
#include <string_view>

namespace nmt {

// The files of serve/page, by their names. The build puts them into the program.
extern const std::map<std::string, std::string_view> kPageFiles;

}  // namespace nmt
