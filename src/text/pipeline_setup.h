#pragma once

#include "text/pipeline.h"

// From the configuration to a pipeline.
namespace nmt {

// Reads the vocabularies or subword models that `data` names, or learns subwords into `model_dir`.
TextPipeline prepare_pipeline(const TextConfig& data, const Path& model_dir);

void require_subwords_to_mask(const TextPipeline& pipeline);

// Refuses settings that contradict the pipeline which `checkpoint` was trained with. Leaving them out is fine.
void require_same_pipeline(const TextConfig& data, const TextPipeline& trained, const Path& checkpoint);

// For a model that OpenNMT-tf has trained, from the configuration's two vocabularies.
TextPipeline pipeline_of_opennmt_tf(const TextConfig& data);

}  // namespace nmt
