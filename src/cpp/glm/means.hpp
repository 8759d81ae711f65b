// What a linear predictor makes of each row, for either family.
//
// A mean moves to mean + variance * delta. That scales the mean by 1 + down * delta and, for a
// binomial, its complement by 1 - up * delta. A count has no complement: up is 0 and down is 1.
//
// A row is *settled* if y is at the edge of its range and the mean has all but reached it, as
// happens under separation. It then has no weight. Leaving rows out only lowers a deviance.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "glm/problem.hpp"
#include "simd/arrays.hpp"
#include "simd/elementary.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

struct Means {
  explicit Means(const GlmProblem& problem)
      : problem(problem),
        up(problem.length()),
        down(problem.length(), 1.0),
        weights(problem.length()),
        residuals(problem.length()) {}

  // At predictor + step * delta. A row whose deviance is under `settled` may be settled.
  void assign(const double* predictor, double step, const double* delta, double settled) {
    Vec total{};
    Vec unsettled{};
    Vec count{};
    Vec information{};
    Vec worst{};
    for (int row = 0; row < problem.length(); row += kLanes) {
      const Vec eta = load(predictor + row) + (step * load(delta + row));
      const Row now = problem.family == Family::kBinomial ? binomial(row, eta) : poisson(row, eta);
      const Vec prior = load(&problem.weights[row]);
      const Vec deviance = 2 * prior * now.loss;
      const auto is_settled = now.is_at_edge > 0 && deviance < settled && now.loss < kNearEdge;
      store(&weights[row], is_settled ? Vec{} : prior * now.variance);
      store(&residuals[row], is_settled ? Vec{} : prior * now.residual);
      total += deviance;
      information += prior * now.variance;
      worst = max(worst, prior > 0 ? now.loss + (1 - now.is_at_edge) : Vec{});
      unsettled += is_settled ? Vec{} : deviance;
      count += is_settled && prior > 0 ? splat(1.0) : Vec{};
    }
    deviance = sum(total);
    unsettled_deviance = sum(unsettled);
    total_weight = sum(information);
    has_settled = sum(count) > 0;
    is_split = largest(worst) < std::numbers::ln2;
  }

  // The largest share of its way to the edge of its range that `delta` takes an unsettled mean.
  double reach(const double* delta) const {
    Vec most{};
    for (int row = 0; row < problem.length(); row += kLanes) {
      const Vec move = load(&weights[row]) > 0 ? load(delta + row) : Vec{};
      most = max(most, max(load(&up[row]) * move, -load(&down[row]) * move));
    }
    return largest(most);
  }

  // Whether `delta` sends a stray row far, as Newton's method does where the deviance is linear.
  bool overshoots(const double* delta) const {
    Vec count{};
    for (int row = 0; row < problem.length(); row += kLanes) {
      count += stray_residuals(row) != 0 && !(abs(load(delta + row)) < kFar) ? splat(1.0) : Vec{};
    }
    return sum(count) > 0;
  }

  // Whether the stray rows leave this column a gradient after a step of `delta`.
  bool is_pulled_by_strays(const double* column, const double* delta) const {
    Vec pull{};
    Vec scale{};
    for (int row = 0; row < problem.length(); row += kLanes) {
      pull +=
          (load(&residuals[row]) - (load(&weights[row]) * load(delta + row))) * load(column + row);
      scale += abs(stray_residuals(row));
    }
    return sum(scale) > 0 && std::abs(sum(pull)) > 1e-8 * sum(scale);
  }

  // How far rounding may move the deviance.
  double noise() const {
    return (1e-13 * (std::abs(deviance) + problem.unit_deviance())) + (4e-15 * total_weight);
  }

  double pearson() const {
    Vec total{};
    for (int row = 0; row < problem.length(); row += kLanes) {
      const Vec weight = load(&weights[row]);
      total += weight > 0 ? load(&residuals[row]) * load(&residuals[row]) / weight : Vec{};
    }
    return sum(total);
  }

  const GlmProblem& problem;
  Doubles up;
  Doubles down;
  Doubles weights;    // the prior weight times the variance
  Doubles residuals;  // the prior weight times y - mean
  double deviance = 0;
  double unsettled_deviance = 0;
  double total_weight = 0;
  bool has_settled = false;
  bool is_split = false;  // every y is at an edge, with a likelihood above a half

 private:
  static constexpr double kLargestExponent = 200;
  static constexpr double kNearEdge = 1e-3;  // a light row has a small deviance anywhere

  static constexpr double kFar = 30;

  // Those of the rows whose mean is near the wrong edge, and else 0.
  Vec stray_residuals(int row) const {
    const Vec residual = load(&residuals[row]);
    return abs(residual) > kFar * load(&weights[row]) ? residual : Vec{};
  }

  struct Row {
    Vec loss;  // half the deviance
    Vec variance;
    Vec residual;
    Vec is_at_edge;
  };

  [[gnu::always_inline]] Row binomial(int row, Vec eta) {
    const Vec y = load(&problem.y[row]);
    const Vec odds = exp(max(-abs(eta), splat(-kLargestExponent)));
    const Vec larger = 1 / (1 + odds);
    const Vec mean = eta > 0 ? larger : odds * larger;
    const Vec complement = eta > 0 ? odds * larger : larger;
    store(&up[row], mean);
    store(&down[row], complement);
    // The last term restores what 1 + odds rounds away.
    const Vec softplus = log(1 + odds) + ((odds - ((1 + odds) - 1)) * larger);
    const Vec loss = softplus + (eta > 0 ? (1 - y) * eta : -y * eta);
    return {loss + load(&problem.saturated[row]), mean * complement,
            (y * complement) - ((1 - y) * mean), y * (1 - y) == 0 ? splat(1.0) : Vec{}};
  }

  // By the ratio of the mean to y, so that large counts lose no digits.
  [[gnu::always_inline]] Row poisson(int row, Vec eta) const {
    const Vec y = load(&problem.y[row]);
    const Vec log_ratio = eta - load(&problem.saturated[row]);
    const Vec ratio = exp(min(max(log_ratio, splat(-kLargestExponent)), splat(kLargestExponent)));
    const Vec mean = y > 0 ? y * ratio : ratio;
    return {y > 0 ? y * ((ratio - 1) - log_ratio) : ratio, mean, y - mean,
            y > 0 ? Vec{} : splat(1.0)};
  }
};

PYFASTSUB_END_KERNELS
