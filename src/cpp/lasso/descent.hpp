// The fit at one penalty, on the working columns. Part of the kernel in path.hpp.
//
// Coordinate descent finds which coefficients are nonzero, and their signs, in a few sweeps, but on
// collinear columns takes almost for ever to settle their values. Given the signs the objective is
// quadratic, so one Newton step settles them exactly.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <span>
#include <type_traits>

#include "lasso/gap.hpp"
#include "lasso/lasso.hpp"
#include "lasso/newton.hpp"
#include "lasso/updates.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

template <typename Updates>
class Descent {
 public:
  Descent(const LassoProblem& problem, Updates& updates)
      : problem_(problem),
        updates_(updates),
        has_ridge_(*std::ranges::max_element(problem.l2) > 0),
        coef_(problem.l1.size()),
        slope_(coef_.size()),
        step_(coef_.size()),
        columns_(problem, updates) {
    refresh();
  }

  const Doubles& coef() const { return coef_; }
  const Indices& active() const { return active_; }
  bool is_active(Index j) const { return coef_[j] != 0; }
  double noise() const { return noise_; }

  // The next fit starts from these coefficients, on these columns alone.
  void restart(const Indices& working, const double* coef) {
    std::copy_n(coef, coef_.size(), coef_.begin());
    active_ = working;
    drop_zeros();
    updates_.set_working(working);
    refresh();
  }

  // Starts from the last fit. Returns the iterations taken, or one more than allowed on failure.
  int fit(double alpha) {
    const bool was_elastic = is_elastic_;
    alpha_ = alpha;
    is_elastic_ = has_ridge_ && alpha > 0;
    if (is_elastic_ || was_elastic) {
      columns_.reset();
    }
    const int plain_sweeps = sweeps_before_newton();
    for (int iteration = 0; iteration < problem_.max_iterations; ++iteration) {
      problem_.heartbeat.beat();
      const bool is_plain = iteration < plain_sweeps;
      if (is_elastic_ || iteration > 0) {
        sweep(is_elastic_);
      }
      if (!is_plain) {
        newton();
      }
      refresh();
      if (has_converged()) {
        return noise_ < kMostNoise ? iteration + 1 : problem_.max_iterations + 1;
      }
    }
    return problem_.max_iterations + 1;
  }

 private:
  static constexpr bool kHasRows = std::is_same_v<Updates, ResidualUpdates>;

  double l1(Index j) const { return alpha_ * problem_.l1[j]; }
  double l2(Index j) const { return alpha_ * problem_.l2[j]; }
  bool keeps_sign(Index j) const { return l1(j) > 0 || problem_.positive; }

  // How strongly a pull draws on a coefficient, which may be barred from going below 0.
  double strength(double pull) const { return problem_.positive ? pull : std::fabs(pull); }

  void refresh() {
    rss_ = std::max(updates_.refresh(active_, coef_), 0.0);
    double reach = 0;
    for (const Index j : active_) {
      reach += std::fabs(coef_[j]);
    }
    noise_ = noise_of(reach);
  }

  // The lasso keeps its factor from one penalty to the next, so its Newton steps are cheap. The
  // elastic net cannot, and first spends on plain sweeps about what a new factor would cost.
  int sweeps_before_newton() const {
    if (!is_elastic_ || active_.empty()) {
      return 0;
    }
    const double side = std::min(std::ssize(active_), problem_.height);
    const double sweep_cost = std::ssize(updates_.working()) * updates_.move_cost();
    return std::min(side * side * side / 32 / sweep_cost, problem_.max_iterations / 2.0);
  }

  // The lasso's Newton step drops columns cheaply, so its sweeps only bring columns in.
  void sweep(bool moves_active) {
    const Doubles& refreshed = updates_.refreshed_correlations();
    for (const Index j : updates_.working()) {
      const bool is_active = coef_[j] != 0;
      if (is_active ? !moves_active : strength(refreshed[j]) <= l1(j) + noise_) {
        continue;
      }
      const double pull = updates_.correlation(j) + (updates_.squared_norm(j) * coef_[j]);
      const double excess = strength(pull) - l1(j);
      const double value =
          excess > noise_ ? std::copysign(excess, pull) / (updates_.squared_norm(j) + l2(j)) : 0;
      if (value != coef_[j]) {
        updates_.move(j, value - coef_[j]);
        coef_[j] = value;
        if (!is_active) {
          active_.push_back(j);
        }
      }
    }
    drop_zeros();
  }

  // Goes to the minimum for the present signs. A coefficient that reaches 0 on the way leaves.
  void newton() {
    for (const Index j : active_) {
      slope_[j] = updates_.correlation(j) - (l2(j) * coef_[j]) - std::copysign(l1(j), coef_[j]);
    }
    while (!active_.empty()) {
      problem_.heartbeat.beat();
      find_step();
      double length = 1;
      Index leaving = -1;
      for (const Index j : active_) {
        if (std::fabs(coef_[j]) < length * step_[j] * -std::copysign(1.0, coef_[j]) &&
            keeps_sign(j)) {
          length = -coef_[j] / step_[j];
          leaving = j;
        }
      }
      for (const Index j : active_) {
        const double value = coef_[j] + (length * step_[j]);
        const bool stays = std::signbit(value) == std::signbit(coef_[j]) || !keeps_sign(j);
        coef_[j] = j != leaving && stays ? value : 0;
        slope_[j] *= 1 - length;
      }
      drop_zeros();
      if (leaving < 0) {
        return;
      }
    }
  }

  void find_step() {
    if constexpr (kHasRows) {
      if (is_elastic_ && std::ssize(active_) > problem_.height &&
          std::ranges::none_of(active_, [this](Index j) { return l2(j) == 0; })) {
        if (!rows_) {
          rows_.emplace(problem_, updates_);
        }
        rows_->solve(active_, coef_, alpha_, slope_, step_);
        return;
      }
    }
    // Along a path of dense fits, a dependent column that has a penalty leaves as soon as it comes.
    const bool is_dense = problem_.matrix != nullptr;
    const auto bend = [&](Index j, std::span<const Index> others, double* out) {
      out[0] += others[0] == j ? l2(j) + (is_dense && l1(j) > 0 ? 0 : kDamping) : 0;
    };
    columns_.solve(active_, coef_, bend, slope_, step_);
  }

  void drop_zeros() {
    std::erase_if(active_, [this](Index j) { return coef_[j] == 0; });
  }

  bool has_converged() const {
    const Doubles& correlations = updates_.refreshed_correlations();
    Gap gap(rss_, noise_);
    for (const Index j : updates_.working()) {
      gap.limit(strength(correlations[j] - (l2(j) * coef_[j])), l1(j));
    }
    for (const Index j : active_) {
      const double pull = correlations[j] - (l2(j) * coef_[j]);
      gap.limit(std::fabs(pull), l1(j));
      gap.add(std::fabs(coef_[j]), coef_[j] * pull, l1(j), l2(j));
    }
    return gap.is_within(problem_.tolerance);
  }

  const LassoProblem& problem_;
  Updates& updates_;
  bool has_ridge_;
  bool is_elastic_ = false;
  double alpha_ = 0;
  double rss_ = 0;
  double noise_ = 0;
  Indices active_;
  Doubles coef_;
  Doubles slope_;
  Doubles step_;
  ColumnSystem<Updates> columns_;
  std::optional<RowSystem> rows_;
};

PYFASTSUB_END_KERNELS
