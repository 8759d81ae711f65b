// The elastic net along a falling sequence of penalties.
#pragma once

#include <cstddef>
#include <span>

#include "base/heartbeat.hpp"

namespace pyfastsub {

// Minimise |y - X b|^2 / 2 + alpha * sum(l1[j] * |b[j]| + l2[j] * b[j]^2 / 2), where no column of
// [X y] has a norm above 1.
struct LassoProblem {
  // Row-major, with a column for each entry of `l1` and one for y: the rows of [X y] if it has
  // fewer rows than columns, and otherwise the cross-products of [X y].
  const double* matrix;
  std::ptrdiff_t height;
  std::span<const double> l1;  // positive
  std::span<const double> l2;
  double tolerance;  // on the duality gap, as a share of the objective
  int max_iterations;
  Heartbeat& heartbeat;
};

// Fills a row of `coefficients`, which starts as zeros, for each positive alpha. Returns the most
// iterations that one of those fits took: max_iterations + 1 if one did not converge.
int lasso_path(const LassoProblem& problem, std::span<const double> alphas, double* coefficients);

}  // namespace pyfastsub
