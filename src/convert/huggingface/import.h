#pragma once

#include "base/files.h"

namespace nmt::hf {

// Writes output_dir/ckpt-0 from a folder as transformers saves it. `name` is the model's on the hub, if that is known.
void import_folder(const Path& folder, const Path& output_dir, const std::string& name = "",
                   const Path& adapter_folder = {});

}  // namespace nmt::hf
