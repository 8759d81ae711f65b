// The group lasso at one penalty, on the working columns. Part of the kernel in path.hpp.
//
// A group's penalty is curved, so no Newton step is exact and no factor stays right, as they do in
// descent.hpp. Extrapolated sweeps come first. Once they have cost as much as Newton steps would,
// those join them, and keep a factor for as long as it serves.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <span>
#include <vector>

#include "lasso/extrapolation.hpp"
#include "lasso/gap.hpp"
#include "lasso/lasso.hpp"
#include "lasso/newton.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

template <typename Updates>
class GroupDescent {
 public:
  GroupDescent(const LassoProblem& problem, Updates& updates)
      : problem_(problem),
        updates_(updates),
        coef_(problem.l1.size()),
        earlier_(coef_.size()),
        slope_(coef_.size()),
        step_(coef_.size()),
        group_of_(coef_.size()),
        lengths_(problem.groups.size() - 1),
        system_(problem, updates) {
    for (Index g = 0; g < std::ssize(lengths_); ++g) {
      std::fill_n(&group_of_[first(g)], size(g), g);
    }
    refresh();
  }

  const Doubles& coef() const { return coef_; }
  const Indices& active() const { return columns_; }
  bool is_active(Index j) const { return lengths_[group_of_[j]] > 0; }
  double noise() const { return noise_; }

  // Starts from the last fits. Returns the iterations taken, or one more than allowed on failure.
  int fit(double alpha) {
    working_.clear();
    for (const Index j : updates_.working()) {
      if (working_.empty() || working_.back() != group_of_[j]) {
        working_.push_back(group_of_[j]);
      }
    }
    continue_path(alpha);
    spent_ = 0;
    last_slope_ = std::numeric_limits<double>::infinity();
    stride_ = 1;
    for (int iteration = 1; iteration <= problem_.max_iterations; ++iteration) {
      problem_.heartbeat.beat();
      sweep(working_);
      find_active();
      uses_newton_ = std::max(spent_, uses_newton_ ? 2 * sweeping_cost_ : 0) > newton_cost();
      if (uses_newton_) {
        newton();
      } else {
        sweep_and_extrapolate();
      }
      if (gap().is_within(problem_.tolerance)) {
        sweeping_cost_ = uses_newton_ ? std::max(sweeping_cost_, spent_) : spent_;
        return noise_ < kMostNoise ? iteration : problem_.max_iterations + 1;
      }
    }
    return problem_.max_iterations + 1;
  }

 private:
  static constexpr double kRounding = 1e-14;  // of the objective

  Index first(Index g) const { return problem_.groups[g]; }
  Index end(Index g) const { return problem_.groups[g + 1]; }
  Index size(Index g) const { return end(g) - first(g); }
  double l1(Index g) const { return alpha_ * problem_.l1[first(g)]; }
  double l2(Index g) const { return alpha_ * problem_.l2[first(g)]; }

  double product(Index g, const double* a, const double* b) const {
    double total = 0;
    for (Index k = 0; k < size(g); ++k) {
      total += a[k] * b[k];
    }
    return total;
  }

  // Costs are in the entries that a sweep reads.
  double sweep_cost() const { return std::ssize(columns_) * updates_.move_cost(); }

  // Newton steps cost some sweeps, and a share of a factor that serves several penalties.
  double newton_cost() const {
    const double side = std::ssize(columns_);
    return (20 * sweep_cost()) + (side * side * ((side / 2) + updates_.product_cost()) / 20);
  }

  // The path is smooth between the penalties at which groups come and go.
  void continue_path(double alpha) {
    const double reach = std::min((alpha_ - alpha) / (earlier_alpha_ - alpha_), 1.5);
    const bool is_onward = earlier_alpha_ > alpha_ && alpha_ > alpha;
    earlier_alpha_ = alpha_;
    alpha_ = alpha;
    Doubles latest = coef_;
    for (const Index g : active_) {
      for (Index j = first(g); is_onward && j < end(g); ++j) {
        coef_[j] += reach * (coef_[j] - earlier_[j]);
      }
      drop_if_reversed(g, &latest[first(g)]);
    }
    earlier_.swap(latest);
    find_active();
    updates_.restore(columns_, coef_);
  }

  void drop_if_reversed(Index g, const double* before) {
    if (!(product(g, &coef_[first(g)], before) > 0)) {
      std::fill_n(&coef_[first(g)], size(g), 0.0);
    }
  }

  void find_active() {
    active_.clear();
    columns_.clear();
    for (const Index g : working_) {
      lengths_[g] = std::sqrt(product(g, &coef_[first(g)], &coef_[first(g)]));
      if (lengths_[g] > 0) {
        active_.push_back(g);
        for (Index j = first(g); j < end(g); ++j) {
          columns_.push_back(j);
        }
      }
    }
  }

  void refresh() {
    find_active();
    rss_ = std::max(updates_.refresh(columns_, coef_), 0.0);
    double reach = 0;
    for (const Index j : columns_) {
      reach += std::fabs(coef_[j]);
    }
    noise_ = noise_of(reach);
  }

  // Each group goes to the minimum of a bound on the objective, which is exact if its columns are
  // orthonormal. Returns the largest move, as a share of the group's l1.
  double sweep(const Indices& groups) {
    double largest = 0;
    for (const Index g : groups) {
      double curvature = 0;
      for (Index j = first(g); j < end(g); ++j) {
        curvature += updates_.squared_norm(j);
      }
      curvature = std::min(curvature, 1.0);
      double* pull = &slope_[first(g)];
      double* step = &step_[first(g)];
      double* coef = &coef_[first(g)];
      updates_.correlate_run(first(g), size(g), pull);
      for (Index k = 0; k < size(g); ++k) {
        pull[k] += curvature * coef[k];
      }
      const double strength = std::sqrt(product(g, pull, pull));
      const double excess = strength - l1(g);
      const double ratio = excess > noise_ ? excess / (strength * (curvature + l2(g))) : 0;
      for (Index k = 0; k < size(g); ++k) {
        step[k] = (ratio * pull[k]) - coef[k];
        coef[k] = ratio * pull[k];
      }
      if (const double squares = product(g, step, step); squares > 0) {
        updates_.move_run(first(g), size(g), step);
        largest = std::max(largest, (std::sqrt(squares) - noise_) / l1(g));
      }
    }
    spent_ += sweep_cost();
    return largest;
  }

  void sweep_and_extrapolate() {
    const Indices groups = active_;
    const Indices columns = columns_;
    for (int sweeps = 0; sweeps < Extrapolation<double>::kSweeps; ++sweeps) {
      extrapolation_.record(sweeps, columns, coef_);
      if (sweep(groups) <= problem_.tolerance / 4) {
        refresh();
        return;
      }
    }
    extrapolation_.record(Extrapolation<double>::kSweeps, columns, coef_);
    find_active();
    rss_ = updates_.rss(coef_);
    const double before = objective();
    extrapolation_.apply(columns, coef_);
    const double* latest = extrapolation_.latest();
    for (const Index g : groups) {
      drop_if_reversed(g, latest);
      latest += size(g);
    }
    keep_if_better(before, columns, extrapolation_.latest());
  }

  // Otherwise these columns go back to their `saved` coefficients.
  bool keep_if_better(double before, const Indices& columns, const double* saved) {
    refresh();
    if (objective() <= before + kRounding + (noise_ * noise_ / kRounding)) {
      return true;
    }
    for (const Index j : columns) {
      coef_[j] = *saved++;
    }
    refresh();
    return false;
  }

  void newton() {
    constexpr double kSlow = 0.2;
    rss_ = updates_.rss(coef_);
    const double before = objective();
    const Indices columns = columns_;
    Doubles saved;
    for (const Index j : columns) {
      saved.push_back(coef_[j]);
    }
    const double slope = find_slope();
    const bool is_fresh = slope > kSlow * last_slope_;
    last_slope_ = slope;
    if (is_fresh) {
      system_.reset();
    }
    while (!take_step()) {
      find_active();
      updates_.restore(columns_, coef_);
      find_slope();
    }
    if (keep_if_better(before, columns, saved.data())) {
      stride_ = std::min(2 * stride_, 1.0);
    } else {
      stride_ /= is_fresh ? 4 : 1;
      last_slope_ = 0;
    }
  }

  // Returns its norm.
  double find_slope() {
    double squares = 0;
    for (const Index g : active_) {
      updates_.correlate_run(first(g), size(g), &slope_[first(g)]);
      for (Index j = first(g); j < end(g); ++j) {
        slope_[j] -= (l2(g) + (l1(g) / lengths_[g])) * coef_[j];
        squares += slope_[j] * slope_[j];
        step_[j] = 0;
      }
    }
    return std::sqrt(squares);
  }

  // Stops short, and returns false, where a group has shrunk to nothing along its own direction.
  bool take_step() {
    problem_.heartbeat.beat();
    const auto bend = [&](Index j, std::span<const Index> others, double* out) {
      const Index g = group_of_[j];
      for (const Index other : others) {
        if (group_of_[other] == g) {
          const double along = (coef_[j] / lengths_[g]) * (coef_[other] / lengths_[g]);
          const double same = other == j ? 1 : 0;
          *out += (same * (l2(g) + kDamping)) + ((same - along) * l1(g) / lengths_[g]);
        }
        ++out;
      }
    };
    system_.solve(columns_, coef_, bend, slope_, step_);
    double length = stride_;
    Index leaving = -1;
    for (const Index g : active_) {
      const double inward = -product(g, &coef_[first(g)], &step_[first(g)]) / lengths_[g];
      if (lengths_[g] < length * inward) {
        length = lengths_[g] / inward;
        leaving = g;
      }
    }
    for (const Index j : columns_) {
      coef_[j] = group_of_[j] == leaving ? 0 : coef_[j] + (length * step_[j]);
    }
    return leaving < 0;
  }

  double objective() const {
    double total = rss_ / 2;
    for (const Index g : active_) {
      total += lengths_[g] * (l1(g) + (l2(g) * lengths_[g] / 2));
    }
    return total;
  }

  Gap gap() const {
    const Doubles& correlations = updates_.refreshed_correlations();
    Gap gap(rss_, 2 * noise_);
    for (const Index g : working_) {
      double squares = 0;
      double alignment = 0;
      for (Index j = first(g); j < end(g); ++j) {
        const double pull = correlations[j] - (l2(g) * coef_[j]);
        squares += pull * pull;
        alignment += pull * coef_[j];
      }
      if (lengths_[g] == 0) {
        gap.limit(std::sqrt(squares), l1(g));
        continue;
      }
      // The gap is blind to a small angle between the pull and the coefficients, so what lies
      // across them counts in full, beyond the rounding of their direction.
      double across = 0;
      for (Index j = first(g); j < end(g); ++j) {
        const double along = l2(g) + (alignment / lengths_[g] / lengths_[g]);
        across += std::pow(correlations[j] - (along * coef_[j]), 2);
      }
      across = std::max(std::sqrt(across) - (2 * noise_ * (1 + (l1(g) / lengths_[g]))), 0.0);
      gap.limit(std::sqrt(squares) + across, l1(g));
      gap.add(lengths_[g], alignment, l1(g), l2(g));
    }
    return gap;
  }

  const LassoProblem& problem_;
  Updates& updates_;
  Doubles coef_;
  Doubles earlier_;  // the fit before the last
  Doubles slope_;
  Doubles step_;
  Indices group_of_;
  Doubles lengths_;  // the norm of each group's coefficients
  Indices working_;
  Indices active_;
  Indices columns_;  // those of the active groups
  double alpha_ = 0;
  double earlier_alpha_ = 0;
  double rss_ = 0;
  double noise_ = 0;
  double spent_ = 0;          // on sweeps at this penalty
  double sweeping_cost_ = 0;  // what they took, at least, at an earlier one
  bool uses_newton_ = false;
  double last_slope_ = 0;
  double stride_ = 1;  // the share of a Newton step that is taken
  Extrapolation<double> extrapolation_;
  ColumnSystem<Updates> system_;
};

PYFASTSUB_END_KERNELS
