// What each further column would do for a list of terms, from cross-products with all the columns.
#pragma once

#include <algorithm>
#include <vector>

#include "base/aligned.hpp"
#include "base/matrix.hpp"
#include "base/numbers.hpp"
#include "sparse_ridge/problem.hpp"

namespace pyfastsub {

// Rows of the Gram matrix, made when asked for. The oldest give way once memory is full.
class GramRows {
 public:
  explicit GramRows(const RidgeProblem& problem);

  // Valid until the next call.
  const float* operator[](int column);
  double share_missing() const { return 1 - (1.0 * rows_.size() / problem_.n_columns()); }
  double work_for(int column) const {
    return slot_of_[column] < 0 ? problem_.n_columns() * problem_.work_of_dot() : 0;
  }

  double work = 0;

 private:
  const RidgeProblem& problem_;
  Columns all_;
  std::vector<int> slot_of_;  // per column, or -1
  Columns owners_;            // per slot
  std::vector<AlignedVector<float>> rows_;
  int n_slots_;
  int next_slot_ = 0;
};

// A Cholesky factorisation of the cross-products of some columns, carried along all the others.
// Their rounding errors are taken from the diagonal beforehand, so each loss is a lower bound.
class RidgeExtensions {
 public:
  // For models of up to this size.
  RidgeExtensions(const RidgeProblem& problem, int max_size);

  // Keeps the work on the prefix that these terms share with the last.
  void fit(const Terms& terms);

  double loss() const { return loss_; }
  // What the column would take from that loss, or infinity if rounding hides it.
  double gain(int column) const {
    return is_sound_ && squares_[column] > 0 ? inners_[column] * inners_[column] / squares_[column]
                                             : kInfinity;
  }
  // Whether the gain is at least this, without a division.
  bool may_gain(int column, double least) const {
    return !is_sound_ || squares_[column] <= 0 ||
           inners_[column] * inners_[column] >= least * squares_[column];
  }
  // An estimate that is always finite.
  double likely_gain(int column) const {
    return inners_[column] * inners_[column] / std::max(squares_[column] + shift_, shift_);
  }

  GramRows& gram() { return gram_; }
  // Since the last call, in the units of Worker::spend.
  double take_work();

 private:
  void push(int column);
  void deflate_from(int first);

  const RidgeProblem& problem_;
  GramRows gram_;
  double shift_;
  Columns fitted_;
  Matrix<double> factor_;
  std::vector<double> responses_;  // y's entry in each row of the factor
  std::vector<bool> has_pivot_;
  std::vector<double> weights_;
  // After all of `fitted_`.
  AlignedVector<double> squares_;
  AlignedVector<double> inners_;
  // After the first `n_kept_`, which change less often.
  AlignedVector<double> kept_squares_;
  AlignedVector<double> kept_inners_;
  int n_kept_ = -1;
  double loss_ = 0;
  bool is_sound_ = true;
  double work_ = 0;
};

}  // namespace pyfastsub
