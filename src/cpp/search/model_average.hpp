// The exact average of all the models.
#pragma once

#include <vector>

#include "averaging/totals.hpp"
#include "base/heartbeat.hpp"
#include "kernels/averages.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// At least the number of models up to this size.
double count_models(const Problem& problem, int max_size);

// Adds to `totals` the models of `parts` that the budget reaches. It skips parts that would change
// no digit of what is `known` from other models.
Remainder sum_models(const Averaging& averaging, const Totals& known, std::vector<Subproblem> parts,
                     Budget budget, Totals& totals, Heartbeat& heartbeat);

}  // namespace pyfastsub
