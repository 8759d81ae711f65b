// A Cholesky factor whose leading columns can be switched in and out of the model.
#pragma once

#include <vector>

#include "base/matrix.hpp"
#include "reduction/reduction.hpp"

namespace pyfastsub {

constexpr int kTailColumns = 6;  // unrolled in the search for the best
constexpr int kGrayTerms = 4;    // in one walk, which keeps it to a few milliseconds

// Enough to hide the cost of a step. Subsets that end in wide terms take much longer each.
inline int terms_under_gray_step(const Reduced& reduced) {
  const bool plain_tail =
      reduced.n_terms() >= kTailColumns &&
      reduced.n_free() - reduced.starts[reduced.n_terms() - kTailColumns] == kTailColumns;
  return plain_tail ? 20 : 12;
}

// Rows from n_inside() on are the factor of the other columns given those in the model. Moving a
// column across that line is a rank-one update or downdate of it. Both are done by plane rotations,
// which do not drift.
class GrayFactor {
 public:
  GrayFactor(const Reduced& reduced, int n_switchable);

  void toggle(int column);

  int n_inside() const { return n_inside_; }
  // Given the columns in the model. y is column reduced.n_free().
  double cross_product(int left, int right) const;

 private:
  void swap_with_next(int position);

  Matrix<double> rows_;     // columns stay in their places, whatever their order in the factor
  std::vector<int> order_;  // of the switchable columns
  int n_inside_ = 0;
};

}  // namespace pyfastsub
