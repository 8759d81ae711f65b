// The unit of work for threads and clusters: the same problem with some terms in and some out.
#pragma once

#include <limits>
#include <vector>

#include "base/numbers.hpp"
#include "tree/rules.hpp"

namespace pyfastsub {

struct Subproblem {
  static constexpr int kAnyLead = std::numeric_limits<int>::max();

  // Whether models of this size are still to be searched.
  bool open(int size) const { return size < lower.size() && lower[size] < kInfinity; }
  void close(int size) { lower[size] = kInfinity; }

  // -1 if there is none.
  int largest_open() const {
    int size = static_cast<int>(lower.size()) - 1;
    while (size >= 0 && !open(size)) {
      --size;
    }
    return size;
  }

  Choices choices;
  std::vector<double> lower;  // per size: no model here has a smaller loss
  double share = 1;           // of the whole job, for the progress bar
  // Only models with a free term before this place in the solver's order of terms belong here.
  int lead = kAnyLead;
  // Sorted sets of terms: only models with one or more of each belong here.
  std::vector<Terms> groups = {};  // NOLINT(readability-redundant-member-init): may be omitted
};

}  // namespace pyfastsub
