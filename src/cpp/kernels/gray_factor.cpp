#include "kernels/gray_factor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/assert.hpp"

namespace pyfastsub {

GrayFactor::GrayFactor(const Reduced& reduced, int n_switchable)
    : rows_(reduced.n_free() + 1, reduced.n_free() + 1), order_(n_switchable) {
  const int count = reduced.n_free();
  for (int row = 0; row <= count; ++row) {
    if (row < count) {
      std::copy_n(reduced.rows[row], count, rows_[row]);
    }
    rows_[row][count] = reduced.response[row];
  }
  std::iota(order_.begin(), order_.end(), 0);
}

void GrayFactor::swap_with_next(int position) {
  std::swap(order_[position], order_[position + 1]);
  double* upper = rows_[position];
  double* lower = rows_[position + 1];
  const int column = order_[position];
  const double norm = std::hypot(upper[column], lower[column]);
  PYFASTSUB_ASSERT(norm > 0);  // the columns are independent
  const double cosine = upper[column] / norm;
  const double sine = lower[column] / norm;
  for (int entry = 0; entry < rows_.columns(); ++entry) {
    const double rotated = (cosine * upper[entry]) + (sine * lower[entry]);
    lower[entry] = (cosine * lower[entry]) - (sine * upper[entry]);
    upper[entry] = rotated;
  }
  lower[column] = 0;
}

void GrayFactor::toggle(int column) {
  int position = static_cast<int>(std::ranges::find(order_, column) - order_.begin());
  PYFASTSUB_ASSERT(position < order_.size());
  if (position < n_inside_) {
    for (--n_inside_; position < n_inside_; ++position) {
      swap_with_next(position);
    }
  } else {
    for (; position > n_inside_; --position) {
      swap_with_next(position - 1);
    }
    ++n_inside_;
  }
}

double GrayFactor::cross_product(int left, int right) const {
  double total = 0;
  for (int row = n_inside_; row <= std::min(left, right); ++row) {
    total += rows_[row][left] * rows_[row][right];
  }
  return total;
}

}  // namespace pyfastsub
