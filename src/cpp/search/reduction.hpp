// Turns a sub-problem into a small dense regression on its free columns, by QR from the root, and
// judges whether kernels that work on cross-products can be trusted with it.
#pragma once

#include <vector>

#include "base/least_squares.hpp"
#include "base/matrix.hpp"
#include "base/problem.hpp"
#include "search/subproblem.hpp"
#include "search/work_pool.hpp"

namespace pyfastsub {

// The free columns and y, with the fixed columns projected out and the rest scaled to unit norm.
struct Reduced {
  int n_free() const { return static_cast<int>(free.size()); }
  int n_terms() const { return static_cast<int>(terms.size()); }

  Columns fixed;
  Columns free;             // kernels number the columns by their place in this list
  std::vector<int> terms;   // the free terms, in Problem::order
  std::vector<int> widths;  // of each
  std::vector<int> starts;  // the place in `free` of each, and then the end

  Matrix<double> rows;  // of the free columns; upper triangular after triangulate()
  std::vector<double> response;
  std::vector<double> norms;  // that the free columns had before scaling
  double fixed_rss = 0;       // and the square of y's
  // After triangulate(): the transposed inverse of `rows`, each term's columns made orthogonal.
  Matrix<double> inverse;

  // Taken from the diagonal of the cross-products (y's last), these outweigh all rounding errors.
  std::vector<double> shifts;
};

struct Conditioning {
  int n_awkward = 0;      // the free columns that would have to go for the rest to be safe
  int awkward_term = -1;  // the term most to blame
  double n_remedies = 1;  // at most this many choices of which columns go
  int max_rank = 0;       // no larger model passes the rank rule
};

// A bound on the rounding error, in the norm of a residual, of the reduction and of exact scoring.
struct Margin {
  double error(double rss) const;
  double above(double rss) const;
  double below(double rss) const;

  double base = 0;
  double slope = 0;  // Models far from the full fit can have much larger coefficients.
  double full_rss = 0;
};

class Reduction {
 public:
  Reduction(const Problem& problem, Worker& worker)
      : problem_(problem), worker_(worker), fit_(problem) {}

  const Reduced& reduced() const { return reduced_; }
  const LeastSquares& fit() const { return fit_; }
  const Margin& margin() const { return margin_; }

  // First: lists the fixed and the free columns.
  void list(const Subproblem& part);
  // Second: fits the fixed columns, leaving out and counting any that break the rank rule.
  int fit_fixed();

  // Third, either: projects them out of the free columns, however ill-conditioned those are;
  void project(int depth);
  // or: fits the free columns too, while their variance inflation factors sum to at most this,
  Conditioning fit_free(double max_inflation);
  // and, if none was awkward, takes the triangular factor.
  void triangulate();

  // The free term whose column costs most to drop from the full fit.
  int strongest_term();

 private:
  void take_response();

  const Problem& problem_;
  Worker& worker_;
  LeastSquares fit_;
  int n_fitted_ = 0;      // fixed columns in the fit
  double inflation_ = 0;  // the sum of the free columns' variance inflation factors
  Reduced reduced_;
  Margin margin_;
};

// A bound on the norm of the backward error in a Cholesky factorisation with unit diagonal.
constexpr double cross_product_error(int n_columns, int n_rows) {
  return 2 * kRoundoff * (n_columns + 1) * (n_columns + n_rows + 4);
}

}  // namespace pyfastsub
