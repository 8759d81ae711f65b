// The exact search for ridge regression on many columns. docs/sparse-ridge.md explains it.
#pragma once

#include <vector>

#include "base/heartbeat.hpp"
#include "sparse_ridge/problem.hpp"
#include "tree/incumbents.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// Offers every model in `parts` that reaches its limit, for as long as the budget lasts.
Remainder ridge_search(const RidgeProblem& problem, std::vector<Subproblem> parts, Budget budget,
                       Incumbents& incumbents, Heartbeat& heartbeat);

}  // namespace pyfastsub
