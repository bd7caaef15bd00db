#pragma once

#include "convert/huggingface/import.h"

namespace nmt::hf {

// A model's folder in Hugging Face's cache, after downloading what is missing there. An adapter comes with its model.
// `revision` may be empty. Nothing else reaches out to the network.
ModelSource fetch_model(const std::string& name, const std::string& revision);

}  // namespace nmt::hf
