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

// Per term, R^2 * factors[number of terms] over all the sets that hold it. Dependent columns add
// nothing to R^2.
std::vector<Subproblem> sum_r_squared(const Problem& problem, const std::vector<double>& factors,
                                      std::vector<Subproblem> parts, Budget budget,
                                      std::vector<double>& totals, Heartbeat& heartbeat);

// Over the models.
std::vector<Subproblem> count_by_rss(const Problem& problem, std::vector<Subproblem> parts,
                                     Budget budget, Spread& totals, Heartbeat& heartbeat);

}  // namespace pyfastsub
