#pragma once

#include <set>
#include <unordered_set>

#include "clean/rules.h"

namespace nmt {

// How often each run of three letters occurs in some lines.
class GramCounts {
 public:
  void add(const SideProfile& line);

  // How much likelier the line's letters are here than in `other`, in nats. A line's own counts are left out.
  enum class Holder : uint8_t { kNeither, kThis, kOther };
  double gain_over(const GramCounts& other, const SideProfile& line, Holder holder) const;

 private:
  std::vector<float> counts_ = std::vector<float>(size_t{1} << 16U);
  float total_ = 0;
};

// Knows no language beforehand. Each side's is the one that most of its lines have.
class LanguageCheck {
 public:
  // Of pairs that aren't copies.
  LanguageCheck(const Sample& sample, int threads);

  // As in spelling correction. Then a copy is no fault.
  bool is_one_language() const { return is_one_language_; }

  // Swapped, or in the wrong language.
  Fault fault_of(const PairProfile& pair, bool is_in_sample) const;

 private:
  // The pairs of which one side is unlike its usual lines while the other isn't. Their topic can't be the cause.
  struct Strangers {
    std::array<GramCounts, 2> theirs;  // By side.
    std::array<GramCounts, 2> usual;
    std::unordered_set<uint64_t> members;  // Of the sample.

    void regroup(const Sample& sample, const std::vector<uint8_t>& is_member);
    double gain_of(const PairProfile& pair, size_t side, bool is_in_sample) const;
    bool is_a_language(const Sample& sample, size_t side) const;
    bool takes(const PairProfile& pair, size_t side, bool is_in_sample) const;
  };

  void count_sides(const Sample& sample, const Sample& part);  // It finds the usual gain on `part`.
  void turn_swapped_pairs(const Sample& sample, const Sample& part, int threads);
  double looks_like_own_side(const PairProfile& pair, size_t side, bool is_in_sample) const;
  double looks_unswapped(const PairProfile& pair, bool is_in_sample) const {
    return looks_like_own_side(pair, 0, is_in_sample) + looks_like_own_side(pair, 1, is_in_sample);
  }
  Fault fault_of_sides(const PairProfile& pair, bool is_in_sample) const;
  void find_strangers(const Sample& sample, size_t side, int threads);

  std::array<GramCounts, 2> sides_;
  std::unordered_set<uint64_t> turned_;  // The pairs that are counted there with their sides the other way round.
  std::array<std::set<int>, 2> scripts_;
  std::array<Strangers, 2> strangers_;
  double usual_gain_ = 0;  // For a letter of a line, of its own side over the other.
  bool is_one_language_ = false;
  bool has_swapped_pairs_ = false;
  bool has_several_targets_ = false;  // Typed tags ask for them.
};

}  // namespace nmt
