#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"

// Every parser of ours, behind functions that take any bytes. Each may refuse them with a UserError, which is caught
// here; any other exception, like any crash, is a fault.
namespace nmt::fuzz {

struct Target {
  void (*run)(const std::string& bytes, const Path& folder);
  std::vector<std::string> (*examples)(const Path& folder);  // Valid inputs to start from.
};

const std::map<std::string, Target>& targets();

// Parts of those.
std::map<std::string, Target> job_targets();
std::map<std::string, Target> opennmt_targets();

}  // namespace nmt::fuzz
