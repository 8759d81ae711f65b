// Maximum likelihood on sets of terms. Every deviance and coefficient that is reported comes from
// `fit` here.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "glm/glm.hpp"
#include "glm/newton.hpp"
#include "glm/problem.hpp"
#include "linear/least_squares.hpp"
#include "linear/term_fit.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

class NewtonFitter final : public Fitter {
 public:
  NewtonFitter(const GlmProblem& problem, Poll poll)
      : problem_(problem),
        linear_(problem.linear),
        newton_(problem, std::move(poll)),
        ranks_(linear_),
        in_given_order_(linear_.root) {}

  Estimate fit(Terms sorted) override {
    last_.clear();
    return refit(std::move(sorted), kInfinity);
  }

  Estimate refit(Terms sorted, double bar) override {
    const double total = problem_.null_deviance;
    Stopping stopping = Stopping::exact(problem_.unit_deviance());
    stopping.above = bar * total;
    const Columns columns = independent_columns(sorted);
    const auto is_done_from = [&](const Coefficients& guess) {
      if (newton_.fit(columns, guess, stopping)) {
        newton_.take_last_step();
        return true;
      }
      return newton_.lower() > stopping.above ||
             newton_.means().deviance <= 10 * newton_.means().noise();
    };
    // Another model's coefficients can be a trap.
    if (!is_done_from(last_) && (last_.empty() || !is_done_from({}))) {
      throw std::domain_error(
          "The fit of some model does not converge, since its means span too many orders of "
          "magnitude. Check the offset, the weights and the largest values of X and y, and fit an "
          "intercept.");
    }
    last_ = newton_.spread(newton_.coefficients());
    const int size = size_of(sorted);
    const bool has_idle_term = has_ranks() && ranks_.has_idle_term(sorted);
    return {{std::move(sorted), size, loss()},
            newton_.lower() / total,
            last_,
            has_idle_term,
            newton_.is_separated(),
            newton_.means().pearson()};
  }

  std::optional<std::pair<double, double>> estimate(const Combination& combination) override {
    constexpr double kOpenVariance = 1e12;
    const Columns& columns = newton_.columns();
    const int size = static_cast<int>(columns.size());
    std::vector<double> products;
    double value = 0;
    for (const auto& [column, factor] : combination) {
      if (const auto found = std::ranges::find(columns, column); found != columns.end()) {
        products.resize(size);
        products[found - columns.begin()] = factor;
        value += factor * last_[column];
      }
    }
    if (products.empty()) {
      return std::nullopt;
    }
    const double scale = dot(products.data(), products.data(), size);
    std::vector<double> solution(size);
    const Information& information = newton_.information();
    information.to_basis(products.data());
    solve_by(information.inverse(), size, products.data(), solution.data());
    const double open = std::min(information.unattainable(products.data()), scale);
    return std::pair(value, dot(products.data(), solution.data(), size) +
                                (open > 1e-16 * scale ? kOpenVariance * open : 0));
  }

  int size_of(const Terms& sorted) override {
    return has_ranks() ? ranks_.fit(sorted).size
                       : static_cast<int>(linear_.columns_of(sorted).size());
  }

  double work() const override { return newton_.work() + ranks_.work() + in_given_order_.work(); }

 private:
  // Whether sizes must be worked out.
  bool has_ranks() const { return !linear_.is_full_rank() || linear_.may_overlap; }

  Columns independent_columns(const Terms& terms) {
    Columns columns;
    for (const int term : terms) {
      const Columns& given = linear_.terms[term].given;
      columns.insert(columns.end(), given.begin(), given.end());
    }
    std::ranges::sort(columns);
    if (linear_.given_basis.is_complete()) {
      return columns;
    }
    in_given_order_.fit(columns);
    return in_given_order_.columns();
  }

  // Models that separate the same rows, and fit the others alike, must tie exactly.
  double loss() const {
    constexpr double kSame = 1e-9;
    const Means& means = newton_.means();
    const double deviance = newton_.is_separated() ? means.unsettled_deviance : means.deviance;
    const double loss = deviance / problem_.null_deviance;
    const double noise = 10 * means.noise() / problem_.null_deviance;
    const double least = problem_.has_ties_at_least_loss ? problem_.least_loss : 0;
    return std::abs(loss - least) <= (least * kSame) + noise ? least : loss;
  }

  const GlmProblem& problem_;
  const Problem& linear_;
  Newton newton_;
  TermFit ranks_;
  LeastSquares in_given_order_;
  Coefficients last_;
};

PYFASTSUB_END_KERNELS
