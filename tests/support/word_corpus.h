#pragma once

#include "base/random.h"
#include "data/cache_builder.h"
#include "data/corpus.h"
#include "support/scratch.h"

namespace nmt {

// Training files over the words a to e, whose ids are 3 to 7.
class WordCorpus : public testing::Test {
 protected:
  void add_part(const std::string& sources, const std::string& targets) {
    const size_t part = config.data.train_files.size();
    config.data.train_files.push_back({scratch.write(fmt::format("sources{}", part), sources),
                                       scratch.write(fmt::format("targets{}", part), targets)});
  }

  static std::string words(uint64_t count, char word = 'a') {
    std::string line;
    for (uint64_t i = 0; i < count; ++i) line += {word, ' '};
    return line + "\n";
  }

  void add_random_part(uint64_t pairs, RandomStream& random) {
    std::string sources;
    std::string targets;
    for (uint64_t i = 0; i < pairs; ++i) {
      sources += words(1 + random.below(30));
      targets += words(1 + random.below(30), 'b');
    }
    add_part(sources, targets);
  }

  Corpus load(int threads = 2) const {
    return {prepare_cache(config.data, config.model_dir, pipeline, threads), config.data, pipeline};
  }

  Scratch scratch;
  Config config{.model_dir = scratch.path() / "run"};
  Tokenizer tokenizer{Vocabulary({"a", "b", "c", "d", "e"})};
  TextPipeline pipeline{tokenizer, tokenizer};
};

}  // namespace nmt
