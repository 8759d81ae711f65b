// A fit that columns enter and leave in O(rows x columns) each, and that knows what every single
// step would gain or cost. It works on vectors, not cross-products, so collinearity is not squared.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "linear/root.hpp"
#include "stepwise/loops.hpp"

namespace pyfastsub {

// The rank and RSS of a fit, or how far a step moves them.
struct Outcome {
  int size = 0;
  double rss = 0;
};

class Sweep {
 public:
  // A column whose squared distance from the span is at most `smallest_square` cannot enter.
  // Without `reversible`, columns can only enter, in half the memory. `root` must outlive this.
  Sweep(const Root& root, double smallest_square, bool reversible);

  // Leaves the column out, and returns false, if it lies in the span.
  bool add(int column);
  void remove(int column);

  bool holds(int column) const { return outside()[column] == 0; }
  int size() const { return static_cast<int>(columns_.size()); }
  double rss() const { return squares()[root_.response]; }
  double work() const { return work_; }  // so far, in the units of Worker::spend

  // What these columns would add to the rank, and take from the RSS.
  Outcome gain(std::span<const int> entering) const;
  // The reverse, if columns that are now `aliased` take the place of those that leave.
  Outcome cost(std::span<const int> leaving, const Columns& aliased) const;

  // As scan_replacements, for the vacancy that this column would leave.
  void scan_swaps(int leaving, double bar, const std::function<double(int, double)>& found) const;

 private:
  enum Line : std::uint8_t { kSquares, kInners, kMultiples, kOutside, kLines };

  const double* squares() const { return lines_[kSquares]; }  // of each vector
  const double* inners() const { return lines_[kInners]; }    // of each with y's residual
  const double* outside() const { return lines_[kOutside]; }  // 1, or 0 for a column in the model
  double* multiples() { return lines_[kMultiples]; }  // of the pivot, to be taken from each vector

  void restart();
  void project_on(int column);
  void eliminate(int column);
  std::vector<double> extended_vector(int column, const Columns& aliased) const;
  Outcome project_y(std::vector<std::vector<double>> vectors, double smallest_square,
                    int largest_rank) const;

  const Root& root_;
  Loops loops_ = Loops::active();
  bool reversible_;
  double smallest_square_;
  Columns columns_;
  // For a column outside the model, and for y, its residual. For a column inside, its dual: the
  // vector whose inner product with anything is that thing's coefficient on the column.
  Matrix<double> vectors_;
  Matrix<double> lines_;
  // [i][j]: the coefficient of column j (outside) on column i (inside).
  std::vector<std::vector<double>> coefficients_;
  std::vector<double> pivot_;
  std::vector<double> residual_;
  mutable double work_ = 0;
};

}  // namespace pyfastsub
