// Scores every way to add up to three columns to a well-conditioned fit. Two are scanned at once,
// and a third takes a Schur complement.
#pragma once

#include <vector>

#include "kernels/quadratic.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

class Extensions {
 public:
  // Calls found(columns) for each set of this size whose RSS might be at most limit().
  template <class Limit, class Found>
  void list(const Quadratic& fit, int size, Limit limit, Found found) {
    chosen_.resize(size);
    extend(fit, 0, size, limit, found);
  }

 private:
  template <class Limit, class Found>
  void extend(const Quadratic& fit, int from, int to_add, Limit& limit, Found& found) {
    if (to_add == 0 && fit.rss <= limit()) {
      found(chosen_);
    }
    for (int column = from; to_add > 0 && column + to_add <= fit.count; ++column) {
      chosen_[to_add - 1] = column;
      if (to_add == 3) {
        extend(add(fit, column, given_), column + 1, to_add - 1, limit, found);
      } else if (to_add == 2) {
        scan_pairs(fit, column, limit(), [&](int last) {
          chosen_[0] = last;
          found(chosen_);
        });
      } else if (single_may_reach(fit, column, limit())) {
        found(chosen_);
      }
    }
  }

  // Writes only the upper triangle of the later columns.
  static const Quadratic& add(const Quadratic& fit, int column, Quadratic& result) {
    const double* row = fit.matrix[column];
    const double pivot = fit.diagonal()[column];
    const int count = fit.count;
    result.reshape(count, count);
    result.rss =
        fit.rss - result.eliminate_vectors(fit, row, pivot, fit.linear()[column], column + 1);
    const double reciprocal = 1 / pivot;
    for (int later = column + 1; later < count; ++later) {
      subtract_multiple(result.matrix[later], fit.matrix[later], row[later] * reciprocal, row,
                        later + 1, count);
    }
    return result;
  }

  std::vector<int> chosen_;
  Quadratic given_;
};

PYFASTSUB_END_KERNELS
