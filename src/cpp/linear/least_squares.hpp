// Householder QR of a list of columns, built one column at a time. Every RSS and coefficient that
// is reported comes from here. It is the same code on every instruction set, so a list of columns
// always gets the same bits.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "linear/root.hpp"

namespace pyfastsub {

// The rank rule: a column is aliased if, with it, some column would lie within this distance of the
// span of the others.
constexpr double kRankTolerance = 1e-12;

class LeastSquares {
 public:
  // With `are_independent`, the caller vouches that no column that it offers is aliased.
  explicit LeastSquares(const Root& root, bool are_independent = false)
      : root_(root), are_independent_(are_independent) {}

  // Fits these columns in their order, less the aliased ones, as R's lm does. It keeps the work on
  // the prefix that they share with those offered before.
  // It calls `poll`, if given, now and then.
  void fit(std::span<const int> columns, const std::function<void()>& poll = {});
  // Leaves the column out, and returns false, if it is aliased.
  bool offer(int column);
  // Adds the column, aliased or not. Needs size() < root.n_rows.
  void push(int column);
  void truncate(int size);

  int size() const { return static_cast<int>(columns_.size()); }
  const Columns& columns() const { return columns_; }
  Columns aliased() const;  // of those given to fit()
  int n_aliased() const { return static_cast<int>(offered_.size()) - size(); }

  // So far, in the units of Worker::spend.
  double work() const { return work_; }

  // Exactly zero for a perfect or saturated fit.
  double rss() const;
  std::vector<double> coefficients() const;
  // The fitted columns that an aliased one is a combination of.
  Columns sources_of(int column) const;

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
    int place = 0;               // of the column among those offered
    double strength = 0;
    std::vector<double> response;
    std::vector<double> inverse;
    std::vector<double> variances;
  };

  void reflect(int position, double* vector) const;
  void back_substitute(std::span<double> values) const;
  void invert();

  const Root& root_;
  bool are_independent_;
  Columns offered_;
  Columns columns_;
  std::vector<Step> steps_;  // may outnumber columns_, so that their memory is used again
  int n_inverted_ = 0;
  mutable double work_ = 0;
};

double sum_of_squares(std::span<const double> values);

}  // namespace pyfastsub
