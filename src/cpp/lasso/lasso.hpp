// The elastic net and the group lasso along a falling sequence of penalties.
#pragma once

#include <cstddef>
#include <span>

#include "base/heartbeat.hpp"
#include "rows/sparse.hpp"

namespace pyfastsub {

// Minimise |y - X b|^2 / 2 + alpha * sum(l1[j] * |b[j]| + l2[j] * b[j]^2 / 2), where no column of
// [X y] has a norm above 1.
struct LassoProblem {
  // Row-major, with a column for each entry of `l1` and one for y: the rows of [X y] if it has
  // fewer rows than columns, and otherwise the cross-products of [X y]. Null if they are `sparse`.
  const double* matrix;
  SparseColumns sparse;
  const double* shifts;  // see normalise_sparse
  std::ptrdiff_t height;
  std::span<const double> l1;
  std::span<const double> l2;
  // If not empty, where each group of columns starts and the last one ends, and |b[j]| above is the
  // norm of a group's coefficients. Its columns share one positive l1 and one l2, and stretch no
  // vector. Groups are dense and take either sign.
  std::span<const std::ptrdiff_t> groups;
  bool positive;     // no coefficient may be negative
  double tolerance;  // on the duality gap, as a share of the objective
  int max_iterations;
  Heartbeat& heartbeat;
};

// Fills a row of `coefficients`, which starts as zeros, for each alpha. Returns the most iterations
// that one of those fits took: max_iterations + 1 if one did not converge.
int lasso_path(const LassoProblem& problem, std::span<const double> alphas, double* coefficients);

// Replaces each of `count` rows by the fit without a penalty on the columns that it uses. Where
// those are dependent, that is the fit nearest to the row. Returns the same.
int refit_path(const LassoProblem& problem, std::ptrdiff_t count, double* coefficients);

}  // namespace pyfastsub
