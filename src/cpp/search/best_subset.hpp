// The exact search. A careful planner works by QR and splits off what is singular, ill-conditioned
// or all but a perfect fit; the rest goes to a fast kernel. docs/search.md explains both.
#pragma once

#include <vector>

#include "base/heartbeat.hpp"
#include "linear/problem.hpp"
#include "search/costs.hpp"
#include "tree/incumbents.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// Offers every model in `parts` that reaches its limit, for as long as the budget lasts.
Remainder search(const Problem& problem, Method method, std::vector<Subproblem> parts,
                 Budget budget, Incumbents& incumbents, Heartbeat& heartbeat);

}  // namespace pyfastsub
