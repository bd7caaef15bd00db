#pragma once

#include <vector>

namespace nmt {

using Features = std::vector<double>;

// Finds one kind of noise, of which it has no labelled examples. It learns by logistic regression to tell a corpus's
// pairs from pairs that were spoilt on purpose. The share of real pairs among the lowest scores of the spoilt ones says
// how noisy the corpus is, and the threshold follows from that. So a clean corpus loses little.
class Detector {
 public:
  Detector() = default;  // It finds nothing.
  // `harm` is that of a noisy pair that is kept, in good pairs that are lost.
  Detector(const std::vector<Features>& real, const std::vector<Features>& spoilt, double harm);

  // False if most real pairs look as the spoilt ones do. Then it finds nothing.
  bool has_evidence() const { return has_evidence_; }
  bool finds(const Features& features) const { return has_evidence_ && score(features) < threshold_; }

 private:
  double score(const Features& features) const;
  void fit(const std::vector<Features>& real, const std::vector<Features>& spoilt);
  void choose_threshold(const std::vector<Features>& real, const std::vector<Features>& spoilt, double harm);

  std::vector<double> weights_;  // With the bias last.
  double threshold_ = 0;
  bool has_evidence_ = false;
};

}  // namespace nmt
