#pragma once

#include <unordered_map>

#include "clean/rules.h"

namespace nmt {

// Which words follow which across a space, on one side of a corpus: a bigram model that backs off to classes of words.
class WordOrder {
 public:
  WordOrder(const Sample& sample, size_t side);

  // How much likelier the line's order is than any order, in nats.
  struct Evidence {
    double of_words = 0;
    double of_classes = 0;
    double of_ends = 0;  // The part of that which is for its first word and its last.
    int64_t joints = 0;
  };
  Evidence weigh(const SideProfile& line, bool is_learnt) const;

 private:
  static constexpr size_t kClasses = 256;

  struct WordCounts {
    float as_first = 0;
    float as_second = 0;
    float followers = 0;     // Different ones.
    uint8_t word_class = 0;  // 0 unless it is frequent enough to have its own.
  };

  WordCounts counts_of(const ProfiledWord& word) const;
  size_t slot_of(const ProfiledWord& first, const ProfiledWord& second) const;

  std::unordered_map<uint32_t, WordCounts> words_;
  std::vector<uint16_t> bigrams_;                                              // By hash. Few collide.
  std::vector<float> class_ratios_ = std::vector<float>(kClasses * kClasses);  // To chance.
  float total_ = 0;
};

}  // namespace nmt
