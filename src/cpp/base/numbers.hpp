// Constants of double-precision arithmetic.
#pragma once

#include <limits>

namespace pyfastsub {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRoundoff = 0x1p-53;

// A model's loss is a share of the empty model's. One this small is rounding error, and counts as
// zero.
constexpr double kPerfectFit = 1e-26;

}  // namespace pyfastsub
