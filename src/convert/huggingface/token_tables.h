#pragma once

#include "convert/huggingface/architecture.h"
#include "convert/huggingface/weight_files.h"

// The tensors that have a row for each token. A file may store a tied one under any of its names, or under all.
namespace nmt::hf {

// Afterwards `weights` has all four of TableNames, each with the values that the model was used with.
void complete_tables(WeightFiles& weights, const Json& config);

// The tables that hold the same values as this one, which is among them. Empty if it is no table.
std::vector<std::string> tables_tied_to(const std::string& name, const WeightFiles& weights, Family family);

}  // namespace nmt::hf
