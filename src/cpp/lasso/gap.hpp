// When a fit is done. Part of the kernel in path.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

// The rounding error in a correlation, given the sum of the coefficients' sizes. A smaller
// violation of optimality means nothing.
inline double noise_of(double reach) {
  return 4 * std::numeric_limits<double>::epsilon() * (1 + reach);
}

// Coefficients that cancel from 1e5 down to 1 leave so much rounding in the cross-products that a
// closed gap proves nothing.
constexpr double kMostNoise = 1e-10;

// The duality gap bounds the distance to the least objective. The dual point is the residual,
// shrunk until it is feasible, of the lasso that has the ridge penalty as further rows. A column's
// or group's `pull` is its correlation with that residual.
//
// No shrinking makes a column without l1 feasible, so its pull must vanish instead.
class Gap {
 public:
  Gap(double rss, double noise) : squares_(rss), noise_(noise) {}

  // For everything that may enter.
  void limit(double pull, double l1) {
    if (const double size = pull - noise_; shrink_ * size > l1) {
      if (l1 > 0) {
        shrink_ = l1 / size;
      } else {
        free_pull_ = std::max(free_pull_, size);
      }
    }
  }

  // For everything that is in: the norm of its coefficients, and their product with its pull.
  void add(double length, double alignment, double l1, double l2) {
    squares_ += l2 * length * length;
    penalty_ += l1 * length;
    alignment_ += l1 > 0 ? alignment + (2 * noise_ * length) : 0;
  }

  double penalty() const { return penalty_; }
  double objective() const { return (squares_ / 2) + penalty_; }

  bool is_within(double tolerance) const {
    const double slack = 1 - shrink_;
    const double gap = (slack * slack * squares_ / 2) + penalty_ - (shrink_ * alignment_);
    return gap <= tolerance * objective() && free_pull_ <= tolerance * std::sqrt(squares_);
  }

 private:
  double squares_;
  double noise_;
  double shrink_ = 1;
  double free_pull_ = 0;
  double penalty_ = 0;
  double alignment_ = 0;
};

PYFASTSUB_END_KERNELS
