// A scored set of terms, and the criterion that compares those of different sizes.
#pragma once

#include <vector>

#include "base/numbers.hpp"
#include "tree/rules.hpp"

namespace pyfastsub {

struct Model {
  Terms terms;  // sorted
  int size;     // the rank of their columns
  double loss;  // for least squares, the RSS over the TSS
};

// Per size, a slope and an offset: the lowest slope * loss + offset is best. Larger sizes, and
// those whose offset is infinite, may not be chosen.
struct Criterion {
  static Criterion of_size(int size) {
    Criterion only{std::vector(size + 1, 1.0), std::vector(size + 1, kInfinity)};
    only.offset.back() = 0;
    return only;
  }

  bool allows(int size) const { return size < offset.size() && offset[size] < kInfinity; }

  double score(int size, double loss) const {
    return allows(size) ? (slope[size] * loss) + offset[size] : kInfinity;
  }

  // The loss at which a model of an allowed size has this score.
  double loss_at(int size, double score) const { return (score - offset[size]) / slope[size]; }

  std::vector<double> slope;
  std::vector<double> offset;
};

}  // namespace pyfastsub
