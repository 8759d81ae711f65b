// Logistic and Poisson models, for the sum and the chains of averaging/. Each takes a fit.
#pragma once

#include <memory>
#include <vector>

#include "averaging/sampler.hpp"
#include "averaging/totals.hpp"
#include "base/heartbeat.hpp"
#include "glm/glm.hpp"
#include "glm/problem.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// A model's log weight is -deviance / 2 + by_size[size] + the log odds of its terms.
struct GlmAveraging {
  int max_size() const { return static_cast<int>(by_size.size()) - 1; }

  const GlmProblem& problem;
  std::vector<double> by_size;
  std::vector<double> log_odds;
  // A model gives those of which it has a column. One more, after these, is given by the separated.
  std::vector<Combination> estimands;
};

std::unique_ptr<Position> glm_position(const GlmAveraging& averaging, Poll poll);

// Adds to `totals` the models of `parts` that the budget reaches.
Remainder sum_glm_models(const GlmAveraging& averaging, std::vector<Subproblem> parts,
                         Budget budget, Totals& totals, Heartbeat& heartbeat);

}  // namespace pyfastsub
