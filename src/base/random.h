#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <string_view>

// Counter-based randomness: every value is a function of the seed and of what it is for, so there is no state to save.
namespace nmt {

constexpr uint64_t kDefaultSeed = 1234;

// The SplitMix64 step: a bijection that scatters neighbouring inputs.
constexpr uint64_t mix64(uint64_t value) {
  value += 0x9e3779b97f4a7c15U;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
  return value ^ (value >> 31U);
}

constexpr uint64_t derive_key(uint64_t key, uint64_t number) { return mix64(mix64(key) ^ number); }

constexpr uint64_t derive_key(uint64_t key, std::string_view purpose) {
  for (const char letter : purpose) key = derive_key(key, static_cast<uint8_t>(letter));
  return key;
}

// A quick hash for long texts, the same in every build. Not for secrets.
inline uint64_t hash_bytes(std::string_view bytes, uint64_t key = 0) {
  key = derive_key(key, bytes.size());
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    key = mix64(key ^ word);
  }
  return key;
}

// Unlike <random>'s distributions, gives the same numbers with every standard library.
class RandomStream {
 public:
  explicit RandomStream(uint64_t key) : key_(mix64(key)) {}

  uint64_t bits() { return mix64(key_ ^ counter_++); }
  uint64_t below(uint64_t bound) { return bits() % bound; }
  double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }  // [0, 1)

  // Reservoir sampling: where an item goes in a sample of `size`, after `seen` others. At `size` or past it, nowhere.
  uint64_t reservoir_slot(uint64_t seen, uint64_t size) { return seen < size ? seen : below(seen + 1); }

  // The highest of some scores, each plus this noise, is a draw from their softmax.
  double gumbel() { return -std::log(-std::log(uniform())); }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  uint64_t key_;
  uint64_t counter_ = 0;
};

}  // namespace nmt
