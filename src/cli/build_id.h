#pragma once

namespace nmt {

// The commit and the compiler. CMake writes its definition, so that a new commit recompiles nothing else.
const char* build_id();

}  // namespace nmt
