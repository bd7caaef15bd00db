#pragma once

#include "data/options.h"

namespace nmt {

// Refuses training files that are missing or can't be read twice, and returns a hash that changes when they do.
uint64_t stamp_training_files(const DataConfig& data);

// One quick pass that refuses empty, unequal, cut and wrongly encoded files, before anything slow is done with them.
// Returns the number of lines.
int64_t check_training_files(const DataConfig& data, std::string_view labels = "data.train_labels_file");

}  // namespace nmt
