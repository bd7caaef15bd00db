#pragma once

#include "checkpoint/store.h"
#include "spec/export_format.h"

namespace nmt {

// Fills `folder` with model.bin, config.json and the vocabularies.
void write_ctranslate2(const Checkpoint& checkpoint, ExportFormat format, const Path& folder);

}  // namespace nmt
