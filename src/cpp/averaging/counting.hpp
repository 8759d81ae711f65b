// How many models a sub-problem has, for planning.
#pragma once

#include <span>

#include "tree/rules.hpp"

namespace pyfastsub {

// At least the number of allowed sets of the free terms whose `widths` sum to at most `room`. It is
// exact for chains of needs and for separate groups of conflicts. Large counts stop at 1e300.
double count_models(const Rules& rules, const Choices& choices, std::span<const int> widths,
                    int room);

}  // namespace pyfastsub
