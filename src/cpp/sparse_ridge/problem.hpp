// A ridge regression whose terms are to be selected: the loss is RSS + penalty * sum(b^2).
//
// The size of a model is the number of its columns, whatever their rank, since a copy of a column
// shares its penalty.
#pragma once

#include <ranges>
#include <span>
#include <vector>

#include "base/heartbeat.hpp"
#include "base/matrix.hpp"
#include "linear/root.hpp"
#include "sparse_ridge/loops.hpp"
#include "tree/model.hpp"
#include "tree/rules.hpp"
#include "tree/subproblem.hpp"

namespace pyfastsub {

class RidgeProblem {
 public:
  // `values` are row-major, with y last, and must outlive this. No column's norm is above 1. What
  // the included terms explain has been taken out: they have no columns here, and add `base_size`.
  RidgeProblem(std::span<const double> values, int n_rows, double penalty,
               const std::vector<Columns>& terms, Rules rules, int base_size, Heartbeat& heartbeat);

  int n_rows() const { return static_cast<int>(y.size()); }
  int n_columns() const { return first_.back(); }
  int n_terms() const { return rules.n_terms(); }
  int first_column(int term) const { return first_[term]; }
  int width(int term) const { return first_[term + 1] - first_[term]; }
  auto columns_of(int term) const { return std::views::iota(first_[term], first_[term + 1]); }
  int size_of(const Terms& terms) const;

  // Makes each term that copies earlier ones need them, and says whether there was one. Of the
  // models that tie by exchanging copies, that leaves the one which comes first.
  bool order_twins(std::vector<Terms>& needs) const;

  // All of the search for one size.
  Subproblem whole(int size) const;

  // By Householder QR, so a set gets the same bits on every instruction set. The coefficients are
  // written to their places in `scaled`, if it is given.
  Model fit(Terms sorted, std::span<double> scaled = {}) const;
  // In the units of Worker::spend.
  double work_of_fit(int size) const;
  double work_of_dot() const {
    constexpr double kMostCached = 1 << 23;  // entries, beyond which columns come from memory
    return 20 + (n_rows() * (1.0 * n_rows() * n_columns() > kMostCached ? 0.5 : 0.25));
  }

  double penalty;
  Rules rules;
  int base_size;
  RidgeLoops loops = RidgeLoops::active();

  // Columns are numbered term by term, and held as rows in single precision.
  Matrix<float> columns;
  std::vector<int> term_of;
  std::vector<double> y;
  double y_square = 0;
  AlignedVector<double> squares;  // of each column's norm
  AlignedVector<double> inners;   // with y
  // Per term, at least the largest eigenvalue of its cross-products.
  std::vector<double> curvature;

 private:
  void copy_columns(Heartbeat& heartbeat);
  void find_curvatures(Heartbeat& heartbeat);
  bool are_twins(int left, int right) const;
  const double* row(int index) const { return &values_[index * stride_]; }

  std::span<const double> values_;
  std::size_t stride_;
  std::vector<int> first_{0};
  Columns source_;  // where each column is among the values
};

}  // namespace pyfastsub
