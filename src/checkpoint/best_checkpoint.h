#pragma once

#include "checkpoint/store.h"

namespace nmt {

// open_checkpoint(), but of a model directory whose latest checkpoint was scored, the one that training named as the
// best, unless `wants_latest`. Says so if that is an earlier one.
Checkpoint open_best_checkpoint(const Path& path, bool wants_latest, CheckpointUse use = CheckpointUse::kTranslate);

}  // namespace nmt
