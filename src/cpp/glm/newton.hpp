// Newton's method for one model, with a lower bound on its deviance at every step.
//
// A step moves the predictor by delta. To first order it moves the means to m = mean + variance *
// delta, and then X'(y - m) = 0. If m is in range, duality puts the least deviance at or above the
// present one less twice the divergence of m from the means, which is at most twice the decrement.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "glm/glm.hpp"
#include "glm/information.hpp"
#include "glm/means.hpp"
#include "glm/problem.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

// In units of deviance.
struct Stopping {
  static Stopping exact(double unit) { return {1e-18 * unit, 1e-10 * unit}; }
  static Stopping rough(double unit) { return {0.2 * unit, 1e-5 * unit}; }  // enough to bound by

  double decrement;          // converged once a step would gain no more than this
  double settled;            // as Means takes it
  double above = kInfinity;  // no need to go on once the deviance is proven to be above this,
  bool if_split = false;     // or, for a lower bound, once it is sure to fall to 0
};

class Newton {
 public:
  Newton(const GlmProblem& problem, Poll poll)
      : problem_(problem),
        poll_(std::move(poll)),
        means_(problem),
        information_(problem.length()),
        predictor_(problem.length()),
        delta_(problem.length()) {}

  // Starts from the guess, if there is one and it is of any use. Returns whether it converged.
  bool fit(const Columns& columns, const Coefficients& guess, const Stopping& stopping) {
    constexpr int kMostSteps = 500;
    constexpr int kMostWaits = 40;
    settled_ = stopping.settled;
    lower_ = 0;
    damping_ = kMostDamping;
    start(columns, guess);
    for (int count = 0, n_waits = 0; count < kMostSteps; ++count) {
      poll_();
      find_step();
      noise_ = means_.noise();
      if (is_sound_ && reach_ < 0.99) {
        lower_ = std::max(lower_, means_.unsettled_deviance - (2 * decrement_) - margin());
      }
      // A row that would go most of the way to the edge is separated, or hides what others say. It
      // must settle first, unless it has had ample time and so is held by another.
      const double enough =
          stopping.decrement + (1e-13 * means_.deviance) + (1e-26 * means_.total_weight);
      const bool is_idle = (is_sound_ && decrement_ <= enough + (10 * stopping.settled)) ||
                           means_.deviance <= noise_;
      if ((is_sound_ && decrement_ <= enough && reach_ < 0.5) ||
          (is_idle && ++n_waits > kMostWaits)) {
        return true;
      }
      if (lower_ > stopping.above || (stopping.if_split && means_.is_split) || !take_step()) {
        break;
      }
    }
    return false;
  }

  // After convergence, this squares the error in the coefficients.
  void take_last_step() {
    const double before = means_.deviance;
    evaluate(1);
    if (is_no_worse(before)) {
      move(1);
    } else {
      evaluate(0);
    }
  }

  // No coefficients on these columns have a smaller deviance.
  double lower() const { return lower_; }
  // An estimate of that least deviance.
  double least_deviance() const { return means_.deviance - decrement_; }
  // What rounding may add to a lower bound.
  double margin() const { return (1e-9 * problem_.null_deviance) + (10 * noise_); }
  // Whether some coefficients are bound by none but settled rows.
  bool is_separated() const { return means_.has_settled && information_.has_aliased(); }

  // The intercept's place comes first.
  const Columns& columns() const { return columns_; }
  const std::vector<double>& coefficients() const { return coefficients_; }
  const std::vector<double>& step() const { return step_; }
  const double* delta() const { return delta_.data(); }
  const Means& means() const { return means_; }
  Information& information() { return information_; }
  double work() const { return work_ + information_.work(); }

  // Values for `columns`, spread over all the problem's.
  Coefficients spread(const std::vector<double>& values) const {
    Coefficients all(problem_.intercept() + 1);
    for (int place = 0; place < columns_.size(); ++place) {
      all[columns_[place]] = values[place];
    }
    return all;
  }

 private:
  static constexpr double kMostDamping = 0.1;

  int size() const { return static_cast<int>(columns_.size()); }
  bool is_no_worse(double before) const { return means_.deviance <= before + noise_; }

  // From the null model, goes as far towards the guess as does it any good.
  void start(const Columns& columns, const Coefficients& guess) {
    columns_.assign(problem_.has_intercept ? 1 : 0, problem_.intercept());
    columns_.insert(columns_.end(), columns.begin(), columns.end());
    std::vector<const double*> runs;
    coefficients_.clear();
    step_.clear();
    for (const int column : columns_) {
      runs.push_back(problem_.columns[column]);
      coefficients_.push_back(column == problem_.intercept() ? problem_.null_intercept : 0);
      step_.push_back(guess.empty() ? 0 : guess[column] - coefficients_.back());
    }
    information_.assign(std::move(runs));
    predictor_ = problem_.offset;
    add(problem_.null_intercept, problem_.columns[problem_.intercept()], problem_.length(),
        predictor_.data());
    // What rounding leaves of huge coefficients that cancel would act as an offset.
    const bool is_huge =
        std::ranges::any_of(step_, [](double step) { return !(std::abs(step) < 1e5); });
    if (is_huge) {
      std::ranges::fill(step_, 0);
    }
    find_delta();
    double length = guess.empty() || is_huge ? 0 : 1;
    while (!(evaluate(length) < problem_.null_deviance) && length > 0) {
      length = length > 1e-3 ? length / 4 : 0;
    }
    move(length);
  }

  void find_delta() {
    std::ranges::fill(delta_, 0);
    Accumulator sum(delta_.data(), problem_.length());
    for (int place = 0; place < size(); ++place) {
      sum.push(step_[place], information_.basis()[place]);
    }
  }

  // A row whose mean is at the wrong edge has next to no weight. It can make a column look aliased,
  // or a step absurdly long. Such a step proves nothing, and is taken again with more weight there.
  void find_step() {
    step_under(means_.weights.data());
    is_sound_ = !means_.overshoots(delta()) && !hides_a_column();
    if (!is_sound_) {
      Doubles weights(problem_.length());
      std::ranges::transform(
          means_.weights, means_.residuals, weights.begin(),
          [&](double weight, double residual) { return weight + (damping_ * std::abs(residual)); });
      step_under(weights.data());
    }
  }

  bool hides_a_column() const {
    return std::ranges::any_of(information_.aliased(), [&](int place) {
      return means_.is_pulled_by_strays(information_.basis()[place], delta());
    });
  }

  void step_under(const double* weights) {
    information_.invert(weights);
    gradient_.resize(size());
    dots([&](Index place) { return information_.basis()[place]; }, size(), means_.residuals.data(),
         problem_.length(), gradient_.data());
    solve_by(information_.inverse(), size(), gradient_.data(), step_.data());
    decrement_ = std::max(dot(gradient_.data(), step_.data(), size()), 0.0);
    find_delta();
    information_.from_basis(step_.data());
    reach_ = means_.reach(delta_.data());
    work_ += (0.6 * size() + 2) * problem_.length() + 1500;
  }

  double evaluate(double length) {
    means_.assign(predictor_.data(), length, delta_.data(), settled_);
    work_ += 10.0 * problem_.length();
    return means_.deviance;
  }

  void move(double length) {
    add(length, delta_.data(), problem_.length(), predictor_.data());
    add(length, step_.data(), size(), coefficients_.data());
  }

  // False if no progress is to be had.
  bool take_step() {
    constexpr double kLongestReach = 20;
    constexpr int kMostCuts = 40;
    const double before = means_.deviance;
    const bool had_settled = means_.has_settled;
    double length = std::min(kLongestReach / std::max(reach_, 1.0), 1.0);
    int n_cuts = 0;
    evaluate(length);
    while (!is_no_worse(before) && length > 0) {
      length = ++n_cuts < kMostCuts ? length / 3 : 0;
      evaluate(length);
    }
    if (n_cuts == 0 && (reach_ >= 0.5 || !is_sound_)) {
      length = lengthen(length);
    }
    move(length);
    if (!is_sound_) {
      damping_ = std::clamp(damping_ * (n_cuts == 0 ? 0.3 : 3), 1e-12, kMostDamping);
    }
    const bool is_in_vain =
        n_cuts > 2 || before - means_.deviance + noise_ < 0.01 * length * decrement_;
    if (is_in_vain && had_settled) {  // The step took no heed of rows that stand in its way.
      settled_ *= 1e-3;
      evaluate(0);
      return settled_ > 1e-60;
    }
    return length > 0;
  }

  // Under separation a whole step only divides what is left to gain by e.
  double lengthen(double length) {
    constexpr double kLongest = 20;  // or the rounding errors of delta would grow with it
    for (double best = means_.deviance;; length *= 2) {
      if (length > kLongest || !(evaluate(2 * length) < best - settled_)) {
        evaluate(length);
        return length;
      }
      best = means_.deviance;
    }
  }

  const GlmProblem& problem_;
  Poll poll_;
  Means means_;
  Information information_;
  Columns columns_;
  std::vector<double> coefficients_;
  std::vector<double> gradient_;
  std::vector<double> step_;
  Doubles predictor_;
  Doubles delta_;
  double decrement_ = 0;
  double reach_ = 0;
  double damping_ = 0;  // the weight that a row gains per unit of its residual
  double noise_ = 0;    // of the deviance before the step
  bool is_sound_ = false;
  double settled_ = 0;
  double lower_ = 0;
  double work_ = 0;
};

PYFASTSUB_END_KERNELS
