#include "train/checkpointing.h"

#include "base/log.h"
#include "formats/codec_files.h"
#include "formats/safetensors.h"
#include "formats/saved_model.h"

namespace nmt {
namespace {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

NamedTensors weights_of(const Parameters& parameters) {
  NamedTensors tensors;
  for (const Parameter& parameter : parameters.all()) tensors.emplace_back(parameter.name, parameter.value);
  return tensors;
}

using StepCounts = std::map<std::string, int64_t>;

// A layer whose sublayers have all made the same number of steps is stored under its own name.
std::string layer_of(const std::string& group) {
  return group.find("/layers/") == std::string::npos ? group : group.substr(0, group.rfind('/'));
}

StepCounts step_counts_of(const Learner& learner) {
  const auto& state = learner.optimizer().state();
  std::map<std::string, std::set<int64_t>> by_layer;
  for (const ParameterGroup& group : learner.model().parameters().groups())
    by_layer[layer_of(group.name)].insert(state.contains(group.name) ? state.at(group.name).steps : -1);
  StepCounts counts;
  for (const auto& [group, own] : state)
    counts[by_layer[layer_of(group)].size() == 1 ? layer_of(group) : group] = own.steps;
  return counts;
}

std::optional<int64_t> steps_of(const std::string& group, const StepCounts& counts) {
  const auto found = counts.find(counts.contains(group) ? group : layer_of(group));
  return found == counts.end() ? std::nullopt : std::optional(found->second);
}

// Named by parameter, so that the files don't depend on the layout of the flat buffers.
NamedTensors moments_of(const Learner& learner, const StepCounts& counts) {
  NamedTensors tensors;
  for (const auto& [group, state] : learner.optimizer().state()) {
    if (!steps_of(group, counts)) continue;
    for (const auto& [parameter, first, second] : state.moments) {
      tensors.emplace_back(parameter->name + (second.defined() ? "/adam_m" : "/muon_m"), parameter->view_of(first));
      if (second.defined()) tensors.emplace_back(parameter->name + "/adam_v", parameter->view_of(second));
    }
  }
  return tensors;
}

NamedTensors average_of(const Learner& learner) {
  NamedTensors tensors;
  for (const Parameter& parameter : learner.model().parameters().all())
    tensors.emplace_back(parameter.name, learner.average()->of(parameter));
  return tensors;
}

void write_tensors(const Path& path, const NamedTensors& tensors) {
  std::vector<ArrayInfo> arrays;
  for (const auto& [name, tensor] : tensors) arrays.push_back({name, tensor.sizes().vec()});
  SafetensorsWriter writer(path, arrays);
  for (const auto& entry : tensors)
    read_on_host(entry.second, [&](std::span<const float> values) { writer.append(values); });
  writer.finish();
}

template <typename Reader>
void read_tensors(Reader reader, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    const ArrayInfo array{name, tensor.sizes().vec()};
    write_from_host(tensor, [&](std::span<float> values) { reader.read(array, values); });
  }
}

}  // namespace

void save_checkpoint(const Path& model_dir, const Learner& learner, const ModelDescription& description,
                     TrainState& state) {
  const Transformer& model = learner.model();
  state.optimizer = learner.optimizer().name();
  state.optimizer_steps = step_counts_of(learner);
  write_checkpoint(model_dir, state.step, to_json_text(state), [&](const Path& folder) {
    write_tensors(folder / kWeightsFile, weights_of(model.parameters()));
    write_tensors(folder / kOptimizerFile, moments_of(learner, state.optimizer_steps));
    if (learner.average() != nullptr) write_tensors(folder / kAverageFile, average_of(learner));
    write_file(folder / kModelConfigFile, model_to_yaml(model.config()));
    write_codec(description.codec, folder);
    write_usage(description.usage, folder);
  });
}

void load_weights(const Checkpoint& checkpoint, const Parameters& parameters) {
  read_tensors(SafetensorsReader(checkpoint.folder / kWeightsFile), weights_of(parameters));
  parameters.refresh_factors();
}

void load_weights_to_translate(std::span<const Checkpoint> checkpoints, const Parameters& parameters) {
  read_tensors(SavedWeights(checkpoints), weights_of(parameters));
  parameters.refresh_factors();
}

void load_optimizer(const Checkpoint& checkpoint, const TrainState& state, Learner& learner) {
  if (learner.average() != nullptr && exists(checkpoint.folder / kAverageFile))
    read_tensors(SafetensorsReader(checkpoint.folder / kAverageFile), average_of(learner));
  if (state.optimizer != learner.optimizer().name()) {
    log::warning("this run was trained with {}, so {} starts without its moments.", state.optimizer,
                 learner.optimizer().name());
    return;
  }
  read_tensors(SafetensorsReader(checkpoint.folder / kOptimizerFile), moments_of(learner, state.optimizer_steps));
  for (auto& [group, moments] : learner.optimizer().state())
    moments.steps = steps_of(group, state.optimizer_steps).value_or(moments.steps);
}

}  // namespace nmt
