// Turns a sub-problem into a small dense regression on its free columns, by QR from the root, and
// judges whether kernels that work on cross-products can be trusted with it.
#pragma once

#include <functional>
#include <vector>

#include "base/matrix.hpp"
#include "linear/least_squares.hpp"
#include "linear/problem.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// Plain free columns that sum to zero with these weights, as a full set of dummies does.
struct DependentSet {
  int size() const { return static_cast<int>(places.size()); }

  std::vector<int> places;      // the first is the one that the QR left out
  std::vector<double> weights;  // of norm 1
  int last = 0;                 // the place of the latest term
};

// The free columns and y, with the fixed columns projected out and the rest scaled to unit norm.
struct Reduced {
  int n_free() const { return static_cast<int>(free.size()); }
  int n_fixed() const { return static_cast<int>(fixed.size()); }
  int n_terms() const { return static_cast<int>(terms.size()); }

  Terms fixed_terms;        // sorted
  Columns fixed;            // their columns, less the aliased ones
  Columns free;             // kernels number the columns by their place in this list
  Terms terms;              // the free terms, in Problem::order
  std::vector<int> widths;  // of each
  std::vector<int> starts;  // the place in `free` of each, and then the end

  Matrix<double> rows;  // of the free columns; upper triangular after triangulate()
  std::vector<double> response;
  std::vector<double> norms;  // that the free columns had before scaling
  double fixed_rss = 0;       // and the square of y's
  // After triangulate(): the transposed inverse of `rows`, each term's columns made orthogonal.
  Matrix<double> inverse;

  // No two share a column. If there are any, the rest gives each place's set, or -1, and weight.
  std::vector<DependentSet> sets;
  std::vector<int> set_of;
  std::vector<double> null_weights;

  // Taken from the diagonal of the cross-products (y's last), these outweigh all rounding errors.
  std::vector<double> shifts;
};

struct Conditioning {
  int n_dependent = 0;  // free columns that lie in the span of the others, or too near it
  int term_to_blame = -1;
  double n_ways_out = 1;  // at most this many choices of which of the columns to leave out
  int max_rank = 0;       // no model here is larger
  double least_rss = 0;   // nor fits better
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
      : problem_(problem), worker_(worker), fit_(problem.root, problem.is_full_rank()) {}

  const Reduced& reduced() const { return reduced_; }
  const LeastSquares& fit() const { return fit_; }
  LeastSquares& fit() { return fit_; }
  const Margin& margin() const { return margin_; }

  // First: fits the fixed terms. Of aliased columns, it leaves out the later in Problem::order or,
  // with `in_given_order`, the later in the root.
  void fit_fixed(const Subproblem& part, bool in_given_order = false);
  // Then: a fixed term that adds nothing to the other fixed ones and passes the filter, or -1.
  int idle_term(const std::function<bool(int)>& filter) const;

  // Second, either: lists the free terms' columns;
  void list_free(const Subproblem& part);
  // or: lists those that add to the fixed ones, and puts out terms that add too many for `part`.
  void list_free_that_fit(Subproblem& part);

  // Third, either: projects them out of the free columns, however ill-conditioned those are;
  void project(int depth);
  // or: fits the free columns too, while their variance inflation factors sum to at most this,
  Conditioning fit_free(double max_inflation);
  // then, for branch and bound, sorts any that were dependent into Reduced::sets, or else returns a
  // term that stands in the way;
  int separate_dependencies(double max_inflation);
  // and, if no other was dependent, takes the triangular factor.
  void triangulate();

  // The free term whose column costs most to drop from the full fit.
  int strongest_term();

 private:
  struct Dependent {
    int column;
    int term_to_blame;
  };

  int find_set(const Dependent& dependent, double max_inflation, DependentSet& set);
  void append_sets();
  void clear_free();
  void append_free(int term, const Columns& columns);
  void take_response();
  double least_rss();

  const Problem& problem_;
  Worker& worker_;
  LeastSquares fit_;
  double inflation_ = 0;  // the sum of the free columns' variance inflation factors
  std::vector<Dependent> dependent_;
  double magnification_ = 1;  // of the coefficients, by a choice of other columns from the sets
  double set_error_ = 0;      // how far they are from exact
  Reduced reduced_;
  Margin margin_;
};

// A bound on the norm of the backward error in a Cholesky factorisation with unit diagonal.
constexpr double cross_product_error(int n_columns, int n_rows) {
  return 2 * kRoundoff * (n_columns + 1) * (n_columns + n_rows + 4);
}

}  // namespace pyfastsub
