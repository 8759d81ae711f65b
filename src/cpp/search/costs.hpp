// Rough costs of the ways to solve a sub-problem, in subsets scored by the Gray-code kernel.
#pragma once

#include <cstdint>
#include <span>

#include "linear/problem.hpp"

namespace pyfastsub {

enum class Method : std::uint8_t { kBound, kExhaustive };

class Costs {
 public:
  // Of adding up to `depth` columns from free terms of these widths.
  Costs(const Problem& problem, Method method, std::span<const int> widths, int depth);

  // Scoring every small subset, whatever the conditioning.
  double growing() const { return growing_; }

  // Branching until this many columns are gone, each branch with a reduction and a search of its
  // own.
  double branching(int n_dependent, double max_branches, double search = 0) const;

 private:
  int depth_;
  double walking_;
  double reduction_;
  double growing_;
};

// An estimate of the work that the search cannot avoid. For branch and bound on independent columns
// that is next to nothing: the rest depends on the data.
double least_work(const Problem& problem, Method method, int max_size);

}  // namespace pyfastsub
