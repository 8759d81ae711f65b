#include "glm/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "glm/glm.hpp"

namespace pyfastsub {
namespace {

double x_log_x(double value) { return value > 0 ? value * std::log(value) : 0; }

AlignedVector<double> padded_copy(std::span<const double> values, int length) {
  AlignedVector<double> copy(length);
  std::ranges::copy(values, copy.begin());
  return copy;
}

void transpose(const Observations& given, Matrix<double>& columns) {
  constexpr std::size_t kRowsAtOnce = 64;
  const int width = static_cast<int>(given.centres.size());
  for (std::size_t first = 0; first < given.y.size(); first += kRowsAtOnce) {
    const std::size_t end = std::min(first + kRowsAtOnce, given.y.size());
    for (int column = 0; column < width; ++column) {
      for (std::size_t row = first; row < end; ++row) {
        columns[column][row] =
            (given.columns[(row * width) + column] - given.centres[column]) * given.scales[column];
      }
    }
  }
}

// Near the fit of the intercept alone.
double first_intercept(const GlmProblem& problem) {
  const auto mean_of = [&](const AlignedVector<double>& values) {
    return std::inner_product(values.begin(), values.end(), problem.weights.begin(), 0.0) /
           std::reduce(problem.weights.begin(), problem.weights.end());
  };
  constexpr double kLeastMean = 1e-12;
  const double mean = std::max(mean_of(problem.y), kLeastMean);
  const double rest = problem.family == Family::kBinomial ? std::max(1 - mean, kLeastMean) : 1;
  return std::log(mean / rest) - mean_of(problem.offset);
}

}  // namespace

GlmProblem::GlmProblem(const Problem& linear, Family family, bool has_intercept,
                       const Observations& given, Heartbeat& heartbeat)
    : linear(linear),
      family(family),
      has_intercept(has_intercept),
      n_rows(static_cast<int>(given.y.size())),
      columns(intercept() + 1, n_rows),
      y(padded_copy(given.y, length())),
      weights(padded_copy(given.weights, length())),
      offset(padded_copy(given.offset, length())),
      saturated(length()) {
  transpose(given, columns);
  std::fill_n(columns[intercept()], n_rows, 1.0);
  std::ranges::transform(y, saturated.begin(), [&](double value) {
    return family == Family::kBinomial ? x_log_x(value) + x_log_x(1 - value)
                                       : std::log(value > 0 ? value : 1);
  });

  null_intercept = has_intercept ? first_intercept(*this) : 0;
  null_deviance = 1;
  const Estimate null = make_fitter(*this, [&] { heartbeat.beat(); })->fit({});
  null_intercept = null.coefficients.back();
  null_deviance = null.model.loss > 0 ? null.model.loss : 1;

  has_ties_at_least_loss = true;
  if (!linear.basis.is_wide) {
    Terms all(linear.n_terms());
    std::iota(all.begin(), all.end(), 0);
    const Estimate full = make_fitter(*this, [&] { heartbeat.beat(); })->fit(all);
    least_loss = full.model.loss;
    has_ties_at_least_loss = full.is_separated || least_loss == 0;
  }
}

}  // namespace pyfastsub
