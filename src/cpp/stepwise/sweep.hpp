// A fit that columns enter and leave in O(rows x columns) each, and that knows what every single
// step would gain or cost. It works on vectors, not cross-products, so collinearity is not squared.
#pragma once

#include <vector>

#include "base/matrix.hpp"
#include "base/problem.hpp"

namespace pyfastsub {

class Sweep {
 public:
  // Without `reversible`, columns can only enter, in half the memory.
  Sweep(const Problem& problem, bool reversible);

  void add(int column);
  void remove(int column);

  const Columns& columns() const { return columns_; }  // in order of entry
  double rss() const { return square_[problem_.response]; }

  // How far the RSS would move if these columns all entered, or all left. Negative if they cannot
  // enter because one of them lies in the span of the rest of the model.
  double change(const Columns& columns) const;

  // Calls found(column, rss) for each column outside the model that would bring the RSS below `bar`
  // by replacing `leaving`. `found` may lower the bar.
  template <class Found>
  void scan_swaps(int leaving, const double& bar, Found found) const {
    const std::vector<double>& on_leaving = coefficients_[leaving];
    const double lost = on_leaving[problem_.response];
    const double precision = 1 / square_[leaving];
    const double rss_without = rss() + (lost * lost * precision);
    for (int column = 0; column < problem_.response; ++column) {
      const double freed = on_leaving[column] * precision;
      const double inner = inner_[column] + (freed * lost);
      const double square = square_[column] + (freed * on_leaving[column]);
      if ((rss_without - bar) * square < inner * inner && inside_[column] == 0 &&
          square > smallest_square_) {
        found(column, rss_without - (inner * inner / square));
      }
    }
  }

 private:
  void restart();
  void project_on(int column);
  void eliminate(int column);
  double target(int column) const;

  const Problem& problem_;
  bool reversible_;
  double smallest_square_;
  Columns columns_;
  std::vector<char> inside_;
  // For a column outside the model, and for y, its residual. For a column inside, its dual: the
  // vector whose inner product with anything is that thing's coefficient on the column.
  Matrix<double> vectors_;
  std::vector<double> square_;  // of each vector
  std::vector<double> inner_;   // of each vector with y's residual
  // [i][j]: the coefficient of column j (outside) on column i (inside).
  std::vector<std::vector<double>> coefficients_;
  std::vector<double> multiples_;  // of the pivot's vector, to be taken from each vector
};

}  // namespace pyfastsub
