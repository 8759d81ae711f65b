// The kernels of a model average, beside the walk in kernels.hpp.
#pragma once

#include <memory>

#include "averaging/sampler.hpp"
#include "averaging/totals.hpp"
#include "linear/estimates.hpp"
#include "linear/least_squares.hpp"
#include "linear/problem.hpp"
#include "reduction/reduction.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

struct Averaging {
  double log_odds_of(const Terms& terms) const {
    double total = 0;
    for (const int term : terms) {
      total += weighting.log_odds[term];
    }
    return total;
  }

  const Problem& problem;
  Weighting weighting;
  Estimands estimands;
};

// Adds models to the totals by growing the fixed one a term at a time, so that it visits only those
// that the rules and the size allow. `fit` is that of the fixed terms, and the free ones are
// listed. Models that cross-products would get wrong are handed back. The sub-problem's `lead`
// counts the listed terms.
void grow_for_average(const Averaging& averaging, const Subproblem& part, const Reduced& reduced,
                      LeastSquares& fit, Totals& totals, Worker& worker);

// For a chain of least-squares models.
std::unique_ptr<Position> least_squares_position(const Averaging& averaging);

}  // namespace pyfastsub
