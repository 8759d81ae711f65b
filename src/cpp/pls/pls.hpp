// Partial least squares with one response.
#pragma once

#include <cstddef>
#include <span>

#include "base/heartbeat.hpp"

namespace pyfastsub {

// Regress y on X diag(scale), where no column of [X y] has a norm above 1.
struct PlsProblem {
  const double* rows;  // of [X y], row-major
  std::ptrdiff_t height;
  std::span<const double> scale;
  double rank_tolerance;
  Heartbeat& heartbeat;
};

// Row-major arrays with a row for each of `count` components.
struct PlsComponents {
  std::ptrdiff_t count;
  double* weights;    // orthonormal
  double* rotations;  // X times each is a score of norm 1, orthogonal to the others
  double* gains;      // the product of each score with y
};

// Returns how many components there are: fewer than asked once they give the least-squares fit.
std::ptrdiff_t pls_components(const PlsProblem& problem, const PlsComponents& components);

// `count` matrices X diag(squares) X', each with a vector. All the arrays are row-major.
struct RowKernels {
  const double* rows;  // of [X y]
  std::ptrdiff_t height;
  std::ptrdiff_t width;  // of X
  std::ptrdiff_t count;
  const double* squares;
  const double* vectors;
};

// Multiplies each by its vector, without forming it.
void row_kernel_products(const RowKernels& problem, double* products);

}  // namespace pyfastsub
