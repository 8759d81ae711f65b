// Forward and backward stepwise selection.
#pragma once

#include <vector>

#include "base/heartbeat.hpp"
#include "linear/problem.hpp"
#include "tree/model.hpp"

namespace pyfastsub {

// One model per step, smallest first, up to `max_size`. Each step leaves the lowest score, and none
// goes to a size that the criterion does not allow. With `swaps`, best-swap descent follows each.
std::vector<Terms> stepwise_path(const Problem& problem, const Criterion& criterion, bool forward,
                                 bool swaps, int max_size, Heartbeat& heartbeat);

}  // namespace pyfastsub
