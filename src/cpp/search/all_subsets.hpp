// Sums over every subset. Each function adds to `totals` what it reaches in its budget, and returns
// the sub-problems that are left. No subset is counted twice, however the work is divided.
#pragma once

#include <vector>

#include "base/heartbeat.hpp"
#include "kernels/kernels.hpp"
#include "linear/problem.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// Over the models, with weights of RSS^exponent * exp(log_weights[size]).
std::vector<Subproblem> sum_weighted_models(const Problem& problem, double exponent,
                                            const std::vector<double>& log_weights,
                                            std::vector<Subproblem> parts, Budget budget,
                                            Tally& totals, Heartbeat& heartbeat);

// Over all sets of terms, with weights of R^2 * factors[number of terms]. Dependent columns add
// nothing to R^2. No coefficients are summed.
std::vector<Subproblem> sum_r_squared(const Problem& problem, const std::vector<double>& factors,
                                      std::vector<Subproblem> parts, Budget budget, Tally& totals,
                                      Heartbeat& heartbeat);

// Over the models.
std::vector<Subproblem> count_by_rss(const Problem& problem, std::vector<Subproblem> parts,
                                     Budget budget, Spread& totals, Heartbeat& heartbeat);

}  // namespace pyfastsub
