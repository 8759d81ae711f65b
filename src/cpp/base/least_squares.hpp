// Householder QR of a list of columns, built one column at a time. Every RSS and coefficient that
// is reported comes from here. It is the same code on every instruction set, so a list of columns
// always gets the same bits.
#pragma once

#include <span>
#include <vector>

#include "base/problem.hpp"

namespace pyfastsub {

class LeastSquares {
 public:
  explicit LeastSquares(const Problem& problem) : problem_(problem) {}

  // Fits these columns, keeping the work on the prefix that they share with the last fit.
  void fit(std::span<const int> columns);
  // Needs size() < problem.n_rows.
  void push(int column);
  // Leaves the column out, and returns false, if it would break the rank rule.
  bool push_if_independent(int column);
  void truncate(int size);

  int size() const { return static_cast<int>(columns_.size()); }
  const Columns& columns() const { return columns_; }

  // Exactly zero for a perfect or saturated fit.
  double rss() const;
  std::vector<double> coefficients() const;

  // The rank rule: each column lies further than the tolerance from the span of the others.
  bool passes_rank_rule();

  // Column `position` of the triangular factor, and of its inverse, down to the diagonal.
  std::span<const double> factor_column(int position) const;
  std::span<const double> inverse_column(int position);
  // The diagonal of the inverse Gram matrix.
  std::span<const double> variances();

  // y, or any column, in the rotated basis: size() coordinates in the span, then the residual.
  std::span<const double> rotated_response() const;
  void rotate(int column, std::vector<double>& rotated) const;

 private:
  struct Step {
    std::vector<double> column;  // the factor's column, then the reflector below the diagonal
    int height = 0;              // the row at which the reflector ends
    double strength = 0;
    std::vector<double> response;
    std::vector<double> inverse;
    std::vector<double> variances;
  };

  void reflect(int position, double* vector) const;
  void invert();

  const Problem& problem_;
  Columns columns_;
  std::vector<Step> steps_;  // may outnumber columns_, so that their memory is used again
  int n_inverted_ = 0;
};

// The columns in their order, less each that would break the rank rule.
Columns independent_columns(const Problem& problem, const Columns& columns);

double sum_of_squares(std::span<const double> values);

}  // namespace pyfastsub
