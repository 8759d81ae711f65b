// What an average of least-squares models weighs them by, and what it estimates.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "base/matrix.hpp"
#include "base/numbers.hpp"
#include "linear/least_squares.hpp"

namespace pyfastsub {

// A model's log weight is exponent * log(RSS) + by_size[size] + the log_odds of its terms.
struct Weighting {
  int max_size() const { return static_cast<int>(by_size.size()) - 1; }
  double of_size(int size) const { return size <= max_size() ? by_size[size] : -kInfinity; }
  double of_fit(int size, double rss) const {
    return (exponent * std::log(std::max(rss, kPerfectFit))) + of_size(size);
  }

  double exponent;
  std::vector<double> by_size;
  std::vector<double> log_odds;
};

// Linear functions of a model's coefficients: one for each column of the design, then the
// intercept.
struct Estimands {
  using Shares = std::vector<std::pair<int, double>>;  // columns of the design, with factors

  // One column's part in one of the estimates that some columns give.
  struct Loading {
    int row;       // in the list of those estimates
    int position;  // in the list of those columns
    double factor;
  };

  int n_design() const { return static_cast<int>(on_intercept.size() - borrowed.size()); }

  // Lists the estimates that these columns give, the intercept first, and how.
  void express(std::span<const int> columns, std::vector<int>& estimates,
               std::vector<Loading>& loadings) const;

  std::vector<double> on_intercept;  // per column of the root
  double intercept_variance;         // with no columns, in units of the error variance
  std::vector<Shares> borrowed;      // per column of the root after the design's
};

// The estimates that the fixed columns of a sub-problem give, and how the free ones change them.
struct Anchor {
  // The fixed columns are the first of the fit.
  Anchor(const Estimands& estimands, LeastSquares& fit, int n_fixed, int n_free);

  int size() const { return static_cast<int>(estimates.size()); }
  // Fills in the slopes for a free column, from its coordinates in the fit's basis.
  void relate(int place, int column, std::span<const double> rotated);

  const Estimands& estimands;
  std::vector<int> estimates;
  std::vector<double> values;     // with no free column
  std::vector<double> variances;  // likewise, in units of the error variance
  Matrix<double> slopes;          // [estimate][place]: the change per unit of that coefficient

 private:
  double value_of(int row, std::span<const double> rotated) const;

  Matrix<double> duals_;  // an estimate is its row here times the rotated response
};

}  // namespace pyfastsub
