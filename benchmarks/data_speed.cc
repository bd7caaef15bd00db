// How fast a configuration's updates are prepared, with nothing to train on them. The checksum covers all their tokens.
// Usage: data_speed CONFIG THREADS UPDATES
#include <fmt/format.h>

#include "base/random.h"
#include "base/stopwatch.h"
#include "config/config.h"
#include "data/cache_builder.h"
#include "data/update_stream.h"
#include "text/pipeline_setup.h"

namespace nmt {
namespace {

void measure(const Path& config_file, int threads, int updates) {
  const Config config = load_config({.files = {config_file}});
  make_directories(config.model_dir);
  const TextPipeline pipeline = prepare_pipeline(config.data, config.model_dir);
  const Corpus corpus(prepare_cache(config.data, config.model_dir, pipeline, threads), config.data, pipeline);
  const Stopwatch stopwatch;
  UpdateStream stream(corpus, kDefaultSeed, config.batching.update.value_or(config.batching.batch), {}, threads);
  double tokens = 0;
  uint64_t checksum = 0;
  for (int update = 0; update < updates; ++update) {
    const Batch batch = stream.next().batch;
    tokens += static_cast<double>(batch.labels.size());
    for (const TokenIds* ids : {&batch.source.ids, &batch.labels})
      checksum = hash_bytes({reinterpret_cast<const char*>(ids->data()), ids->size() * sizeof(TokenId)}, checksum);
  }
  fmt::print("{:.0f} target tokens a second, checksum {:016x}\n", tokens / stopwatch.seconds(), checksum);
}

}  // namespace
}  // namespace nmt

int main(int count, char** words) try {
  if (count != 4) throw std::invalid_argument("usage: data_speed CONFIG THREADS UPDATES");
  nmt::measure(words[1], std::stoi(words[2]), std::stoi(words[3]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
