// A true lower bound on the deviance of every model under a node. docs/families.md proves it.
//
// Each free term gets a direction in which the means can move while X'(y - m) stays 0 for all the
// other columns. A model that drops a set of terms may move along all of theirs, each by up to a
// cap, and the caps keep every mean in range whatever the set is. Over that range the divergence
// lies under a quadratic, and a Relaxation does the rest.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/matrix.hpp"
#include "glm/means.hpp"
#include "glm/newton.hpp"
#include "glm/problem.hpp"
#include "glm/products.hpp"
#include "glm/relaxation.hpp"
#include "glm/wald.hpp"
#include "simd/arrays.hpp"
#include "simd/elementary.hpp"
#include "simd/target.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

// At least 2 ((1 + r) log(1 + r) - r) / r^2, for r from -1 on. It is 1 at 0, and falls.
inline Vec curvature_up_to(Vec r) {
  const Vec rise = min(r, splat(1.0));
  // The last coefficient is the sum of all the remaining ones.
  static constexpr std::array kSeries{1.0,      1.0 / 3,  1.0 / 6,  1.0 / 10,
                                      1.0 / 15, 1.0 / 21, 1.0 / 28, 1.0 / 4};
  return r < 0 ? polynomial(-r, kSeries) : 1 - (rise / 3) + (rise * rise / 6);
}

class DualBound {
 public:
  DualBound(const GlmProblem& problem, Newton& newton, const Wald& wald, Worker& worker)
      : length_(problem.length()),
        newton_(newton),
        means_(newton.means()),
        wald_(wald),
        worker_(worker),
        relaxation_(worker),
        shares_(length_, 1.0),
        rows_(kRows, length_) {}

  // The deviance for each number of kept columns up to wanted.most: first by the quadratic picture,
  std::vector<double> estimate(const Wanted& wanted) {
    ideal_.clear();
    for (const Wald::Contrast& contrast : wald_.contrasts()) {
      ideal_.push_back({.width = contrast.width, .z = contrast.z});
    }
    relaxation_.restart(wald_.count());
    relaxation_.improve(wald_.correlations(), ideal_, wanted);
    relaxation_.improve(wald_.correlations(), ideal_, wanted);
    price_ = relaxation_.price();
    return plus(newton_.lower(), relaxation_.least_costs(ideal_, wanted.most));
  }

  // and then as a lower bound, which may improve if this is called again while is_cramped().
  std::vector<double> prove(const Wanted& wanted) {
    find_directions();
    find_caps();
    const double base = majorise();
    relaxation_.improve(matrix_, capped_, wanted);
    std::vector<double> lower = plus(base, relaxation_.least_costs(capped_, wanted.most));
    for (double& value : lower) {
      value -= newton_.margin() + (1e-6 * std::abs(value - means_.unsettled_deviance));
    }
    return lower;
  }

  bool is_cramped() const { return thrift_ > 0; }

 private:
  enum Row : std::uint8_t { kLeast, kMost, kUsage, kCentre, kSlope, kCurvature, kRows };

  // Of the way to the edge of its range, that a mean may go.
  static constexpr double kMostUsage = 0.92;
  static constexpr double kLeastShare = 1e-4;

  static std::vector<double> plus(double base, std::vector<double> costs) {
    for (double& cost : costs) {
      cost += base;
    }
    return costs;
  }

  int count() const { return wald_.count(); }
  double sign(int j) const { return ideal_[j].q < 0 ? -1 : 1; }
  Vec get(Row which, int row) const { return load(rows_[which] + row); }

  // Weighted least squares, in which rows that have been short of room take a smaller share.
  void find_directions() {
    Information& information = newton_.information();
    const Matrix<double>* inverse = &information.inverse();
    if (has_shares_) {
      for (int row = 0; row < length_; row += kLanes) {
        store(rows_[kCurvature] + row, load(&shares_[row]) * load(&means_.weights[row]));
      }
      if ((has_shares_ = information.invert_also(rows_[kCurvature], matrix_))) {
        inverse = &matrix_;
      } else {
        std::ranges::fill(shares_, 1.0);
      }
    }
    factors_.reset(count(), information.size());
    for (int j = 0; j < count(); ++j) {
      solve_by(*inverse, information.size(), wald_.products()[j], factors_[j]);
      std::for_each_n(factors_[j], information.size(), [&](double& entry) { entry *= -sign(j); });
    }
    combine_runs(information.basis(), factors_, shares_.data(), length_, directions_);
    worker_.spend(0.16 * length_ * count() * information.size());
  }

  // Each cap is worth `thrift` less per unit, and is no larger than it takes to pay the price.
  std::vector<double> caps_at(double thrift) const {
    std::vector<double> caps;
    for (const Relaxation::Entry& entry : ideal_) {
      const double q = std::abs(entry.q);
      const double surplus = (q * q) - (entry.ceiling * 1.1 * price_ * entry.width);
      caps.push_back(std::max(q - std::max(thrift, std::sqrt(std::max(surplus, 0.0))), 0.0) /
                     entry.ceiling);
    }
    return caps;
  }

  // Finds the least and the most that each row's delta can be, and returns the largest usage.
  double find_ranges(const std::vector<double>& caps) {
    Vec most_usage{};
    for (int row = 0; row < length_; row += kLanes) {
      Vec total{};
      Vec spread{};
      for (int j = 0; j < count(); ++j) {
        const Vec move = caps[j] * load(directions_[j] + row);
        total += move;
        spread += abs(move);
      }
      const auto counts = load(&means_.weights[row]) > 0;
      const Vec middle = load(newton_.delta() + row) + (0.5 * total);
      const Vec least = counts ? middle - (0.5 * spread) : Vec{};
      const Vec most = counts ? middle + (0.5 * spread) : Vec{};
      const Vec usage = max(load(&means_.up[row]) * most, -load(&means_.down[row]) * least);
      store(rows_[kLeast] + row, least);
      store(rows_[kMost] + row, most);
      store(rows_[kUsage] + row, usage);
      most_usage = max(most_usage, usage);
    }
    worker_.spend(0.5 * length_ * count());
    return largest(most_usage);
  }

  void find_caps() {
    constexpr int kHalvings = 6;
    thrift_ = 0;
    caps_ = caps_at(0);
    const bool fits = find_ranges(caps_) <= kMostUsage;
    if (!fits) {
      double too_little = 0;
      for (thrift_ = std::sqrt(price_); find_ranges(caps_at(thrift_)) > kMostUsage;) {
        too_little = std::exchange(thrift_, 2 * thrift_);  // In the end all caps are 0.
      }
      for (int step = 0; step < kHalvings; ++step) {
        const double middle = (too_little + thrift_) / 2;
        (find_ranges(caps_at(middle)) > kMostUsage ? too_little : thrift_) = middle;
      }
      find_ranges(caps_at(thrift_ / 4));
    }
    adjust_shares();
    if (!fits) {
      find_ranges(caps_ = caps_at(thrift_));
    }
  }

  void adjust_shares() {
    Vec least = splat(1.0);
    for (int row = 0; row < length_; row += kLanes) {
      const Vec room = kMostUsage / max(get(kUsage, row), splat(0.1));
      const Vec share = min(max(load(&shares_[row]) * sqrt(room), splat(kLeastShare)), splat(1.0));
      store(&shares_[row], share);
      least = min(least, share);
    }
    has_shares_ = -largest(-least) < 1;
  }

  // The divergence at the centre, row by row its slope, and a curvature that covers the range.
  double expand_divergence() {
    Vec total{};
    for (int row = 0; row < length_; row += kLanes) {
      const Vec weight = load(&means_.weights[row]);
      const Vec up = load(&means_.up[row]);
      const Vec down = load(&means_.down[row]);
      const Vec centre = weight > 0 ? get(kCentre, row) : Vec{};
      const Vec mean = 1 + (down * centre);  // as a multiple of the present one
      const Vec complement = 1 - (up * centre);
      const Vec log_mean = log(mean);
      const Vec log_complement = log(complement);
      total +=
          weight * ((((mean * log_mean) - (mean - 1)) / down) +
                    (((complement * log_complement) - (complement - 1)) / max(up, splat(1e-300))));
      store(rows_[kSlope] + row, weight * (log_mean - log_complement));
      const Vec pull_down = down / mean;
      const Vec pull_up = up / complement;
      // The mean curvature between the centre and a point is convex in that point.
      const auto as_far_as = [&](Vec end) {
        return (pull_down * curvature_up_to(pull_down * (end - centre))) +
               (pull_up * curvature_up_to(pull_up * (centre - end)));
      };
      store(rows_[kCurvature] + row,
            weight * max(as_far_as(get(kLeast, row)), as_far_as(get(kMost, row))));
    }
    worker_.spend(20.0 * length_);
    return sum(total);
  }

  // Poses the capped problem, touching the true bound where the ideal one put its u. Returns the
  // value of that quadratic with nothing dropped.
  double majorise() {
    std::vector<double> centre(count());
    std::vector<const double*> runs(count());
    std::copy_n(newton_.delta(), length_, rows_[kCentre]);
    for (int j = 0; j < count(); ++j) {
      centre[j] = std::clamp(sign(j) * ideal_[j].u, 0.0, caps_[j]);
      runs[j] = directions_[j];
      add(centre[j], runs[j], length_, rows_[kCentre]);
    }
    double base = means_.unsettled_deviance - (2 * expand_divergence());
    std::vector<double> slopes(count());
    dots([&](Index j) { return runs[j]; }, count(), rows_[kSlope], length_, slopes.data());
    cross_products(runs, rows_[kCurvature], length_, matrix_);
    worker_.spend(0.08 * length_ * count() * (count() + 16));

    capped_.clear();
    std::vector<double> scales(count());
    for (int j = 0; j < count(); ++j) {
      const double bend = dot(matrix_[j], centre.data(), count());
      const double z = (sign(j) * wald_.contrasts()[j].at_present) - slopes[j] + bend;
      base += centre[j] * ((2 * slopes[j]) - bend);
      const double deviation = std::sqrt(matrix_[j][j]);
      scales[j] = 1 / deviation;
      capped_.push_back(
          {ideal_[j].width, z / deviation, caps_[j] * deviation, centre[j] * deviation});
    }
    for (int j = 0; j < count(); ++j) {
      for (int other = 0; other < count(); ++other) {
        matrix_[j][other] *= scales[j] * scales[other];
      }
    }
    return base;
  }

  int length_;
  Newton& newton_;
  const Means& means_;
  const Wald& wald_;
  Worker& worker_;
  Relaxation relaxation_;
  std::vector<Relaxation::Entry> ideal_;
  std::vector<Relaxation::Entry> capped_;
  double price_ = 0;
  double thrift_ = 0;
  std::vector<double> caps_;
  Doubles shares_;  // per row; kept from node to node
  bool has_shares_ = false;
  Matrix<double> factors_;
  Matrix<double> directions_;  // of each term: delta in each row
  Matrix<double> rows_;
  Matrix<double> matrix_;
};

PYFASTSUB_END_KERNELS
