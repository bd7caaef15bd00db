#pragma once

#include "clean/profile.h"
#include "clean/reasons.h"

namespace nmt {

// Garbled or junk, which needs no other pair to tell.
Fault fault_of_characters(const PairProfile& pair);

// Whether the two sides agree in length, numbers and tags as well as this corpus's sides usually do.
class Agreement {
 public:
  explicit Agreement(const Sample& sample);

  // How far their lengths are from the usual proportion, in its deviations.
  double length_deviation(const PairProfile& pair) const;
  bool lengths_disagree(const PairProfile& pair) const;
  bool numbers_disagree(const PairProfile& pair) const;
  bool tags_disagree(const PairProfile& pair) const;

 private:
  double usual_ratio_ = 0;  // With the next, of the logarithms.
  double spread_ = 1;
  bool keeps_numbers_ = false;  // Not where dates or units are converted.
  bool keeps_tags_ = false;
};

}  // namespace nmt
