#pragma once

#include <map>

#include "base/files.h"
#include "io/translation_unit.h"

namespace nmt {

// What became of a file's units.
class OmissionCounts {
 public:
  explicit OmissionCounts(Path file) : file_(std::move(file)) {}

  // Refuses the file as soon as it is plain that its damage is not that of single units.
  void add(const TranslationUnit& unit);

  int64_t of(Omission omission) const { return counts_.contains(omission) ? counts_.at(omission) : 0; }

  // At the file's end. Says once what was left out, or refuses a file that is mostly damaged or gave no pair.
  void report() const;

 private:
  void refuse_damage_from(int64_t fewest) const;
  std::string reasons() const;

  Path file_;
  std::map<Omission, int64_t> counts_;
  int64_t units_ = 0;
  std::string first_fault_;  // With its line.
};

}  // namespace nmt
