#pragma once

#include "io/pair_reader.h"
#include "support/scratch.h"

namespace nmt {

// Each pair of a file with that name and content, as "source|target". A row that doesn't fit is "bad".
inline std::vector<std::string> read_pairs(const std::string& name, const std::string& content,
                                           const ReadOptions& options = {}) {
  const Scratch scratch;
  PairReader reader({.source = scratch.write(name, content), .reading = options});
  std::vector<std::string> pairs;
  for (TextPair pair; reader.next(pair);)
    pairs.push_back(pair.has_two_columns ? pair.source + "|" + pair.target : "bad");
  return pairs;
}

// What reading it says.
inline std::string log_of_reading(const std::string& name, const std::string& content) {
  testing::internal::CaptureStderr();
  refusal([&] { read_pairs(name, content); });
  return testing::internal::GetCapturedStderr();
}

// Such as "en>de".
inline std::string languages_in(const std::string& name, const std::string& content, const ReadOptions& options = {}) {
  const Scratch scratch;
  const auto [source, target] = languages_of({.source = scratch.write(name, content), .reading = options});
  return source + ">" + target;
}

inline std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace nmt
