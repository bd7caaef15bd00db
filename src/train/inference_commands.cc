#include "base/error.h"
#include "base/line_reader.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "ops/precision.h"
#include "train/checkpointing.h"
#include "train/commands.h"
#include "train/evaluator.h"
#include "train/model_setup.h"

namespace nmt {
namespace {

constexpr size_t kLinesSortedTogether = 4096;
constexpr size_t kBytesSortedTogether = size_t{4} << 20U;

// A checkpoint's weights on a device, with no gradients or optimizer.
struct TrainedModel {
  TrainedModel(const Config& config, const RunOptions& options)
      : device(options),
        description(describe_trained_model(config, options)),
        checkpoint(description.checkpoint.value_or(Checkpoint{})),
        model(description.config, description.codec.source.vocabulary().size(),
              description.codec.target.vocabulary().size(), settle_precision(config.train, device)) {
    device.limit_memory(config.train.memory_limit);
    if (!fits_in_memory([&] { allocate_model(model, device); })) {
      throw UserError("the model's weights ({}) don't fit in {}. Free some memory, or raise train.memory_limit.",
                      format_bytes(model.parameters().weight_bytes()), format_bytes(device.memory().limit()));
    }
    load_weights_to_translate(checkpoint, model.parameters());
    log::info("Using '{}' on {}", checkpoint.folder.string(), device.name());
  }

  Device device;
  ModelDescription description;
  Checkpoint checkpoint;
  Transformer model;
};

void log_split(int64_t /*failed_cost*/, int64_t new_limit) {
  log::info("Memory ran out; going on in batches of at most {}. No line is lost.", new_limit);
}

// Stops early rather than wait for input, so that a typed line gets its answer at once.
std::vector<std::string> read_block(LineReader& reader) {
  std::vector<std::string> lines;
  std::string line;
  for (size_t bytes = 0; lines.size() < kLinesSortedTogether && bytes < kBytesSortedTogether; bytes += line.size()) {
    if ((!lines.empty() && reader.would_wait()) || !reader.next(line)) break;
    lines.push_back(line);
  }
  return lines;
}

}  // namespace

std::string run_eval(const Config& config, const RunOptions& options) {
  const ValidationSet set = load_validation_set(config.data);
  const TrainedModel trained(config, options);
  return Evaluator(config, trained.model, trained.description.codec, set)
      .evaluate(trained.checkpoint.step, log_split)
      .event.to_json();
}

void run_infer(const Config& config, const RunOptions& options, const Path& features_file,
               const Path& predictions_file) {
  std::vector<Path> inputs = {features_file, config.data.eval_files.source, config.data.eval_files.target};
  for (const auto& [source, target] : config.data.train_files) inputs.insert(inputs.end(), {source, target});
  for (const Path& input : inputs) {
    if (is_same_file(input, predictions_file) && is_regular_file(input)) {
      throw UserError("--predictions_file would overwrite the input '{}'. Choose another name.", input.string());
    }
  }
  LineReader reader(features_file);
  const TrainedModel trained(config, options);
  Translator translator(trained.model, trained.description.codec, config.params.decoding, config.infer.batch,
                        config.infer.n_best);
  std::vector<std::string> lines = read_block(reader);  // An unreadable input must not empty an earlier output.
  File output(predictions_file, File::Mode::kWrite);
  int64_t invalid_lines = 0;
  for (; !lines.empty(); lines = read_block(reader)) {
    invalid_lines += std::ssize(lines) - std::ranges::count_if(lines, utf8::is_valid);
    std::string text;
    for (const auto& best : translator.translate(lines, log_split)) {
      for (const auto& [line, score] : best)
        text += config.infer.with_scores ? fmt::format("{:f} ||| {}\n", score, line) : line + "\n";
    }
    output.write(text);
  }
  translator.report_cut_lines();
  if (invalid_lines > 0)
    log::warning("{} line(s) of '{}' are not UTF-8, and were translated as they are. Save the file as UTF-8.",
                 invalid_lines, features_file.string());
}

}  // namespace nmt
