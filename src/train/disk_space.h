#pragma once

#include "config/config.h"

namespace nmt {

// In bytes.
struct CheckpointSizes {
  int64_t each = 0;
  int64_t frozen = 0;  // Written once, unless it is there already.
  bool has_frozen_file = false;
  int64_t own_weights = 0;  // These two as float32: those that aren't frozen, and all.
  int64_t whole_model = 0;
};

// Refuses a run that couldn't save once, and warns of one that may fill the disk later.
void check_disk_space(const Config& config, bool with_eval, const CheckpointSizes& sizes, int64_t checkpoints_there,
                      int64_t free_bytes);

}  // namespace nmt
