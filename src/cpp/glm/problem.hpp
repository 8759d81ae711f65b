// A logistic or Poisson regression whose terms are to be selected. Which sets of terms are models,
// and what their sizes are, is a matter of their columns alone, and so is left to `linear`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "base/aligned.hpp"
#include "base/heartbeat.hpp"
#include "base/matrix.hpp"
#include "linear/problem.hpp"
#include "tree/model.hpp"

namespace pyfastsub {

enum class Family : std::uint8_t { kBinomial, kPoisson };

// The rows as they are given. A binomial y is a proportion, of as many trials as its weight.
struct Observations {
  std::span<const double> columns;  // row-major, one for each of the root's
  std::span<const double> centres;  // each column is used as (x - centre) * scale
  std::span<const double> scales;
  std::span<const double> y;
  std::span<const double> weights;
  std::span<const double> offset;
};

// One per column, and then the intercept.
using Coefficients = std::vector<double>;

struct GlmProblem {
  GlmProblem(const Problem& linear, Family family, bool has_intercept, const Observations& given,
             Heartbeat& heartbeat);

  int intercept() const { return linear.root.response; }  // its place among the columns
  // That of a typical row, or of one trial if that is less.
  double unit_deviance() const { return std::min(null_deviance / n_rows, 1.0); }
  int length() const { return static_cast<int>(columns.stride()); }

  const Problem& linear;
  Family family;
  bool has_intercept;
  int n_rows;
  // These are padded to `length` with rows of weight 0.
  Matrix<double> columns;
  AlignedVector<double> y;
  AlignedVector<double> weights;
  AlignedVector<double> offset;
  // What y's own fit gives: log y for a count, or else y log y + (1 - y) log(1 - y).
  AlignedVector<double> saturated;

  double null_intercept = 0;
  double null_deviance = kInfinity;  // every loss is a share of this
  double least_loss = 0;             // that of all the columns; 0 if they outnumber the rows
  bool has_ties_at_least_loss = false;

  // Per term, how much more its removal from the full model costs than its Wald statistic says.
  // The first search that is hard enough to want these works them out.
  mutable std::once_flag understated_once;
  mutable std::vector<double> understated;
};

// A converged fit. If the model is separated, its loss is the infimum, which the coefficients
// all but reach.
struct Estimate {
  Model model;
  double lower = 0;  // proven, of the loss
  Coefficients coefficients;
  bool has_idle_term = false;  // and so is not a model
  bool is_separated = false;
  double pearson = 0;  // the sum of squared Pearson residuals
};

}  // namespace pyfastsub
