// The fits on sparse columns, a penalty in each lane of T. Part of the kernel in path.hpp.
//
// A sweep waits for scattered rows of the residual, and a cache line of residuals comes as quickly
// as one. So neighbouring penalties are swept together, with extrapolation. Where that has taken
// as long as Newton steps would, those of descent.hpp finish the fits.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "lasso/descent.hpp"
#include "lasso/extrapolation.hpp"
#include "lasso/gap.hpp"
#include "lasso/lanes.hpp"
#include "lasso/lasso.hpp"
#include "lasso/sparse_updates.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

template <typename T>
class SparseDescent {
 public:
  static constexpr Index kCount = kFits<T>;

  explicit SparseDescent(const LassoProblem& problem)
      : problem_(problem),
        width_(std::ssize(problem.l1)),
        residuals_(problem),
        coef_(width_ * kCount),
        correlations_(coef_.size()) {
    residuals_.set_residuals({}, coef_);
    correlate();
  }

  // Those of the last lane.
  Doubles correlations() const { return lane_of(correlations_, kCount - 1); }

  // Moves roughly to a penalty on the way.
  void approach(double alpha) {
    start({&alpha, 1});
    sweep_roughly();
    check();
  }

  // Fills a row for each of these penalties, from the last fit on. Returns the rounds taken, or one
  // more than allowed on failure.
  int fit(std::span<const double> alphas, double* rows) {
    start(alphas);
    return finish(std::ssize(alphas), rows);
  }

  // The same for the fits without a penalty on the columns that these rows use.
  int refit(Index count, double* rows) {
    constexpr double kBarrier = 1e3;  // above any correlation
    barriers_.resize(coef_.size());
    for (Index j = 0; j < width_; ++j) {
      for (Index lane = 0; lane < kCount; ++lane) {
        const double value = rows[(std::min(lane, count - 1) * width_) + j];
        coef_[(j * kCount) + lane] = value;
        barriers_[(j * kCount) + lane] = value == 0 ? kBarrier : 0;
      }
    }
    screen();
    residuals_.set_residuals(working_, coef_);
    return finish(count, rows);
  }

 private:
  using PerLane = std::array<double, kCount>;

  T alpha() const { return get<T>(alphas_.data(), 0); }
  T coef(Index j) const { return get<T>(coef_.data(), j); }
  T l2(Index j) const { return alpha() * problem_.l2[j]; }
  T l1(Index j) const {
    return barriers_.empty() ? alpha() * problem_.l1[j] : get<T>(barriers_.data(), j);
  }

  Doubles lane_of(const Doubles& values, Index lane) const {
    Doubles single(width_);
    for (Index j = 0; j < width_; ++j) {
      single[j] = values[(j * kCount) + lane];
    }
    return single;
  }

  void start(std::span<const double> alphas) {
    for (Index lane = 0; lane < kCount; ++lane) {
      alphas_[lane] = alphas[std::min(lane, std::ssize(alphas) - 1)];
    }
    for (Doubles* values : {&coef_, &correlations_}) {
      for (Index j = 0; j < width_; ++j) {
        put(values->data(), j, (*values)[((j + 1) * kCount) - 1] - T{});
      }
    }
    screen();
    if (kCount > 1) {
      residuals_.set_residuals(working_, coef_);
    }
  }

  int finish(Index count, double* rows) {
    constexpr double kSweptPerCheck = 8;
    constexpr int kQuickRounds = 4;
    anchor_.clear();
    spent_ = needed_newton_ ? spent_ : 0;  // sweeps would take no less than they did last time
    needed_newton_ = false;
    boldness_ = 1;
    sweep_roughly();
    double checked_at = spent_;
    bool is_done = check();
    int rounds = 1;
    while (!is_done && ++rounds <= problem_.max_iterations) {
      const bool is_late = 2 * rounds > problem_.max_iterations;
      const bool is_due = needed_newton_ || newton_cost() < (is_late ? kNever : spent_);
      if (is_due && !finish_by_newton(count)) {
        rounds = problem_.max_iterations + 1;
        break;
      }
      if (rounds > kQuickRounds && !needed_newton_) {
        follow_drift();
      }
      const bool is_calm = needed_newton_ || sweep_and_extrapolate();
      if (is_calm || spent_ - checked_at > kSweptPerCheck * problem_.sparse.starts[width_]) {
        checked_at = spent_;
        is_done = check() || (needed_newton_ && !has_joined_);
        boldness_ *= is_calm ? 0.3 : 1;
      }
    }
    for (Index lane = 0; lane < count; ++lane) {
      for (Index j = 0; j < width_; ++j) {
        rows[(lane * width_) + j] = coef_[(j * kCount) + lane];
      }
    }
    return rounds;
  }

  // Works on the columns that are in, or near to entering, in any lane.
  void screen() {
    constexpr double kMargin = 0.9;
    Indices before;
    before.swap(working_);
    working_entries_ = 0;
    has_joined_ = false;
    for (Index j = 0; j < width_; ++j) {
      const T correlation = get<T>(correlations_.data(), j);
      const T pull = problem_.positive ? correlation : magnitude(correlation);
      if (any_positive(magnitude(coef(j))) || any_positive(pull - (kMargin * l1(j)))) {
        working_.push_back(j);
        working_entries_ += residuals_.entries(j) + kEntriesPerColumn;
        has_joined_ = has_joined_ || (any_positive(pull - l1(j) - noise()) &&
                                      !std::ranges::binary_search(before, j));
      }
    }
  }

  T noise() const { return get<T>(noise_.data(), 0); }

  void sweep_roughly() {
    for (int k = 0; k < 3; ++k) {
      sweep();
    }
  }

  // Returns whether it was calm: its moves were so small that the gap may have closed.
  bool sweep() {
    problem_.heartbeat.beat();
    const T share = get<T>(calm_share_.data(), 0) * boldness_;
    const T free_move = get<T>(calm_move_.data(), 0) * boldness_;
    const T least = noise();
    bool is_calm = true;
    for (const Index j : working_) {
      const T old = coef(j);
      const T pull = residuals_.product(j) + old;
      const T excess = (problem_.positive ? pull : magnitude(pull)) - l1(j);
      const T value = excess > least ? (pull < 0 ? -excess : excess) / (1 + l2(j)) : T{};
      const T move = magnitude(value - old);
      if (any_positive(move)) {
        residuals_.add(j, old - value);
        put(coef_.data(), j, value);
        const T calm = (l1(j) > 0 ? l1(j) * share : free_move) + (least * boldness_);
        is_calm = is_calm && !any_positive((move * (1 + l2(j))) - calm);
      }
    }
    spent_ += working_entries_;
    return is_calm;
  }

  // Returns whether it stopped at a calm sweep.
  bool sweep_and_extrapolate() {
    constexpr double kRounding = 1e-13;
    for (int sweeps = 0; sweeps < Extrapolation<T>::kSweeps; ++sweeps) {
      extrapolation_.record(sweeps, working_, coef_);
      if (sweep()) {
        return true;
      }
    }
    extrapolation_.record(Extrapolation<T>::kSweeps, working_, coef_);
    const T before = objective();
    extrapolation_.apply(working_, coef_);
    for (Index place = 0; place < std::ssize(working_); ++place) {
      const Index j = working_[place];
      const T kept = coef(j) * get<T>(extrapolation_.latest(), place) > 0 ? coef(j) : T{};
      put(coef_.data(), j, problem_.positive ? kept : (l1(j) > 0 ? kept : coef(j)));
    }
    residuals_.set_residuals(working_, coef_);
    const T harm = objective() <= before + kRounding ? T{} : T{} + 1;
    if (any_positive(harm)) {
      for (Index place = 0; place < std::ssize(working_); ++place) {
        const Index j = working_[place];
        put(coef_.data(), j, harm > 0 ? get<T>(extrapolation_.latest(), place) : coef(j));
      }
      residuals_.set_residuals(working_, coef_);
    }
    return false;
  }

  // Along a dependency, as among full sets of dummies, the objective is linear and sweeps creep at
  // a steady pace that no extrapolation cancels. This goes on the way that they have come since the
  // last call, to the minimum or to where a coefficient reaches 0.
  void follow_drift() {
    if (anchor_.empty()) {
      anchor_ = coef_;
      return;
    }
    Doubles way = std::exchange(anchor_, coef_);
    SparseSums<T> image(problem_);
    T slope{};
    T curvature{};
    T length = T{} + kNever;
    for (const Index j : working_) {
      const T step = coef(j) != 0 ? coef(j) - get<T>(way.data(), j) : T{};
      put(way.data(), j, step);
      image.add(j, step);
      slope -= step * ((coef(j) < 0 ? -l1(j) : l1(j)) + (l2(j) * coef(j)));
      curvature += step * step * (l2(j) + kDamping);
      const T to_zero = step * coef(j) < 0 ? -coef(j) / step : length;
      const T limit = problem_.positive ? to_zero : (l1(j) > 0 ? to_zero : length);
      length = limit < length ? limit : length;
    }
    slope += residuals_.product(image);
    const T best = slope > 0 ? slope / (curvature + image.squared_norm()) : T{};
    length = best < length ? best : length;
    for (const Index j : working_) {
      const T value = coef(j) + (length * get<T>(way.data(), j));
      put(coef_.data(), j, magnitude(value) > noise_of(0) * magnitude(coef(j)) ? value : T{});
    }
    residuals_.add(image, -length);
  }

  T objective() const {
    T total = residuals_.squared_norm() / 2;
    for (const Index j : working_) {
      total += magnitude(coef(j)) * (l1(j) + (l2(j) * magnitude(coef(j)) / 2));
    }
    return total;
  }

  // In swept entries.
  double newton_cost() const {
    constexpr double kMostColumns = 5000;
    double size = 0;
    for (const Index j : working_) {
      size += static_cast<double>(any_positive(magnitude(coef(j))));
    }
    if (size > kMostColumns) {
      return kNever;
    }
    const double refreshing = 6.0 * (working_entries_ + problem_.height);
    return kCount * (refreshing + (size * working_entries_ / 100) + (size * size * size / 200));
  }

  // Returns whether every fit converged on the working columns.
  bool finish_by_newton(Index count) {
    if (!newton_) {
      newton_.emplace(problem_, updates_.emplace(problem_));
    }
    Descent<SparseUpdates>& newton = *newton_;
    needed_newton_ = true;
    bool has_converged = true;
    for (Index lane = 0; lane < kCount; ++lane) {
      if (lane < count) {
        Indices columns = working_;
        std::erase_if(columns, [&](Index j) {
          return !barriers_.empty() && barriers_[(j * kCount) + lane] > 0;
        });
        newton.restart(columns, lane_of(coef_, lane).data());
        has_converged &= newton.fit(alphas_[lane]) <= problem_.max_iterations;
      }
      for (const Index j : working_) {
        coef_[(j * kCount) + lane] = newton.coef()[j];
      }
    }
    return has_converged;
  }

  void correlate() {
    for (Index j = 0; j < width_; ++j) {
      if (barriers_.empty() || any_positive(1 - l1(j))) {
        put(correlations_.data(), j, residuals_.product(j));
      }
    }
  }

  // Whether every lane's gap, over all the columns, has closed. Screens them again.
  bool check() {
    problem_.heartbeat.beat();
    residuals_.set_residuals(working_, coef_);
    correlate();
    T reach{};
    for (const Index j : working_) {
      reach += magnitude(coef(j));
    }
    PerLane rss{};
    put(rss.data(), 0, residuals_.squared_norm());
    put(noise_.data(), 0, reach);
    std::ranges::transform(noise_, noise_.begin(), noise_of);
    screen();
    bool is_done = true;
    for (Index lane = 0; lane < kCount; ++lane) {
      const Gap gap = gap_of(lane, rss[lane]);
      is_done &= gap.is_within(problem_.tolerance);
      calm_share_[lane] = problem_.tolerance * gap.objective() / (gap.penalty() + noise_[lane]);
      calm_move_[lane] = problem_.tolerance * std::sqrt(rss[lane]);
    }
    return is_done;
  }

  Gap gap_of(Index lane, double rss) const {
    Gap gap(rss, noise_[lane]);
    for (const Index j : working_) {
      const Index at = (j * kCount) + lane;
      const double l1 = barriers_.empty() ? alphas_[lane] * problem_.l1[j] : barriers_[at];
      const double l2 = alphas_[lane] * problem_.l2[j];
      const double pull = correlations_[at] - (l2 * coef_[at]);
      gap.limit(problem_.positive && coef_[at] == 0 ? pull : std::fabs(pull), l1);
      gap.add(std::fabs(coef_[at]), coef_[at] * pull, l1, l2);
    }
    return gap;
  }

  static constexpr double kNever = std::numeric_limits<double>::max();
  static constexpr Index kEntriesPerColumn = 8;  // what a visit costs besides

  const LassoProblem& problem_;
  Index width_;
  SparseSums<T> residuals_;
  Doubles coef_;
  Doubles anchor_;        // the coefficients when the drift was last followed
  Doubles correlations_;  // at the last check
  Doubles barriers_;      // in a refit, the l1 that keeps each column out of a lane or lets it in
  Indices working_;
  PerLane alphas_{};
  PerLane noise_{};
  PerLane calm_share_{};  // of its l1, by which a coefficient may move in a calm sweep
  PerLane calm_move_{};   // and by how much if it has none
  double boldness_ = 1;   // falls whenever calm has misled
  double working_entries_ = 0;
  double spent_ = 0;
  bool has_joined_ = false;  // the last screening found a new column that should enter
  bool needed_newton_ = false;
  Extrapolation<T> extrapolation_;
  std::optional<SparseUpdates> updates_;
  std::optional<Descent<SparseUpdates>> newton_;
};

PYFASTSUB_END_KERNELS
