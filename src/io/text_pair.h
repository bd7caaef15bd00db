#pragma once

#include <string>

namespace nmt {

struct TextPair {
  std::string source;
  std::string target;
  bool has_two_columns = true;  // Otherwise `source` is the whole row of a table, which has the wrong number of cells.
};

}  // namespace nmt
