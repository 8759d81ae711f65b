// Forward and backward stepwise selection.
#pragma once

#include <vector>

#include "stepwise/stepper.hpp"
#include "tree/model.hpp"

namespace pyfastsub {

// One model per step, smallest first, up to `max_size`. Each step leaves the lowest score, and none
// goes to a size that the criterion does not allow. With `swaps`, best-swap descent follows each.
std::vector<Terms> stepwise_path(Stepper stepper, const Criterion& criterion, bool forward,
                                 bool swaps, int max_size);

}  // namespace pyfastsub
