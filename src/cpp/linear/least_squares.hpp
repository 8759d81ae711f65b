// Householder QR of a list of columns, built one column at a time. Every RSS and coefficient that
// is reported comes from here. It is the same code on every instruction set, so a list of columns
// always gets the same bits.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "linear/householder.hpp"
#include "linear/root.hpp"

namespace pyfastsub {

// The rank rule: a column is aliased if, with it, some column would lie within this distance of the
// span of the others.
constexpr double kRankTolerance = 1e-12;
// A dependency is exact if it holds this closely, so that any of its columns stands for the others.
constexpr double kExactTolerance = kRankTolerance / 20;

class LeastSquares {
 public:
  using Run = AlignedVector<double>;

  // With `are_independent`, the caller vouches that no column that it offers is aliased.
  explicit LeastSquares(const Root& root, bool are_independent = false);

  // Fits these columns in their order, less the aliased ones, as R's lm does. It keeps the work on
  // the prefix that they share with those offered before.
  // It calls `poll`, if given, now and then.
  void fit(std::span<const int> columns, const std::function<void()>& poll = {});
  // Says which columns will be offered or pushed next, which only saves time.
  void expect(std::span<const int> columns);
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
  // The coefficients on the fitted columns of any other, from its rotated form.
  std::vector<double> combination(std::span<const double> rotated) const;
  // The fitted columns that an aliased one is a combination of.
  Columns sources_of(int column) const;

  bool passes_rank_rule();

  // Column `position` of the triangular factor, and of its inverse, down to the diagonal.
  std::span<const double> factor_column(int position) const { return factor_[position]; }
  std::span<const double> inverse_column(int position);
  // The diagonal of the inverse Gram matrix.
  std::span<const double> variances();

  // y, or any column, in the rotated basis: size() coordinates in the span, then the residual.
  std::span<const double> rotated_response() const;
  void rotate(int column, Run& rotated) const;

 private:
  static constexpr int kBatch = 8;

  Run& stage(int column);
  void reflect(int first, int end, std::span<double* const> vectors) const;
  void back_substitute(std::span<double> values) const;
  void invert();

  const Root& root_;
  bool are_independent_;
  Householder loops_ = Householder::active();
  Columns offered_;
  Columns columns_;
  std::vector<int> places_;  // of those among the ones offered

  // Per column of the fit. These may outnumber the columns, so that their memory is used again.
  std::vector<Run> factor_;
  std::vector<Reflector> reflectors_;
  std::vector<Run> responses_;  // y before each step, and after the last
  std::vector<Run> inverse_;
  std::vector<Run> variances_;

  Columns expected_;                // the next is last
  std::array<Run, kBatch> staged_;  // the last n_staged_ of those, after n_reflected_ steps
  int n_staged_ = 0;
  int n_reflected_ = 0;
  int n_inverted_ = 0;
  mutable double work_ = 0;
};

double sum_of_squares(std::span<const double> values);

}  // namespace pyfastsub
