#pragma once

#include "base/files.h"

namespace nmt::hf {

// Returns the model's folder in Hugging Face's cache, after downloading what is missing there. The cache has the
// layout of huggingface_hub, so each program finds what the other has fetched. This is the only use of the network.
Path fetch_model(const std::string& name);

}  // namespace nmt::hf
