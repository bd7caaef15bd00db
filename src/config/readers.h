#pragma once

#include "config/config.h"
#include "config/section.h"

// One function for each section of the configuration.
namespace nmt {

DataConfig read_data_section(Section data);
ParamsConfig read_params_section(Section params, std::vector<std::string>& freeze_layers);
TrainConfig read_train_section(Section train, const std::vector<std::string>& freeze_layers);

void note_length_bucket_width(Section& section);

}  // namespace nmt
