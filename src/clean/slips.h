#pragma once

#include "clean/line_lengths.h"
#include "io/parallel_files.h"

namespace nmt {

// Divides a corpus by how far its sides are out of step. The lengths propose the shifts, and the words decide on them.
// It reads the files again only if the lengths show something.
std::vector<Stretch> find_stretches(const LineLengths& lengths, const ParallelFiles& files, int threads);

}  // namespace nmt
