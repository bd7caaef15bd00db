#pragma once

#include "base/yaml_section.h"
#include "config/config.h"

// One function for each section of the configuration.
namespace nmt {

DataConfig read_data_section(Section data);
void read_corpus_files(Section& data, DataConfig& config);
ParamsConfig read_params_section(Section params, std::vector<std::string>& freeze_layers, bool trains);

// Its keys belong to several components.
void read_train_section(Section train, const std::vector<std::string>& freeze_layers, Config& all);

// OpenNMT-tf's `source_tokenization` or `target_tokenization`.
Tokenization read_tokenization(Section& data, const std::string& key);

}  // namespace nmt
