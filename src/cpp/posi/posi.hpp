// The largest |t| over every coefficient of every allowed model, for many responses at once.
#pragma once

#include <span>
#include <vector>

#include "base/heartbeat.hpp"
#include "linear/problem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// A model's columns are those of its terms. Its coefficient j has a t only if column j is outside
// the span of its other columns.
struct PosiProblem {
  const Rules& rules;
  const Terms& order;
  std::vector<Columns> columns;  // per term
  std::vector<int> fewest;       // per term: the least rank that it adds to any others
  std::vector<bool> is_target;   // per term: whether its coefficients count
  int min_size;
  int max_size;
  int dimension;
  std::span<const double> vectors;  // a row per column, of norm 1 or 0
  std::span<const double> draws;    // a row per response, of norm 1
};

// Raises each draw's entry in `largest` to its largest squared cosine with the direction of a
// coefficient. Returns the number of updates that this took, or infinity if that is over the budget
// of work. Neither depends on the threads. The heartbeat gets the share of the budget that is left.
double largest_cosines(const PosiProblem& problem, Budget budget, std::span<float> largest,
                       Heartbeat& heartbeat);

// For each sum of widths up to `largest`, the logarithm of a number that is at least that of the
// allowed sets of terms. It is exact unless the rules are too tangled to follow in a moment.
std::vector<double> count_models(const Problem& problem, const std::vector<int>& widths,
                                 int largest);

}  // namespace pyfastsub
