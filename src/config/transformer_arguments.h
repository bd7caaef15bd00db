#pragma once

#include <functional>

#include "config/python_source.h"

namespace nmt {

using LineFault = std::function<void(int line, const std::string& reason)>;

// The keys of `model` for a call of opennmt.models.Transformer. `refuse` hears of each argument that has none.
Json model_keys_of_transformer(const python::Value& call, const LineFault& refuse);

}  // namespace nmt
