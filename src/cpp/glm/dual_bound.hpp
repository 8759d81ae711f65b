// A true lower bound on the deviance of every model under a node. docs/families.md proves it.
//
// Each free term gets a direction in which the means can move while X'(y - m) stays 0 for all the
// other columns. A model that drops a set of terms may move along all of theirs, each by up to a
// cap, and the caps keep every mean in range whatever the set is. Over that range the divergence
// lies under a quadratic, and a Relaxation does the rest.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "base/matrix.hpp"
#include "glm/caps.hpp"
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
        caps_(means_, newton.delta(), directions_, worker),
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
    caps_.find(ideal_, price_);
    adjust_shares();
    const double base = majorise();
    relaxation_.improve(matrix_, capped_, wanted);
    std::vector<double> lower = plus(base, relaxation_.least_costs(capped_, wanted.most));
    for (double& value : lower) {
      value -= newton_.margin() + (1e-6 * std::abs(value - means_.unsettled_deviance));
    }
    return lower;
  }

  double price() const { return price_; }
  bool is_cramped() const { return caps_.is_cramped(); }

 private:
  enum Row : std::uint8_t { kCentre, kSlope, kCurvature, kRows };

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
      if (information.invert_also(rows_[kCurvature], matrix_)) {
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

  // A row's share falls at once as far as it must, and recovers slowly. Shares are relative, so
  // they cannot bring every row below the mean demand.
  void adjust_shares() {
    const double mean_demand = dot(means_.weights.data(), caps_.demand(), length_) /
                               std::reduce(means_.weights.begin(), means_.weights.end());
    const double aim = std::max(kMostUsage, 1.2 * mean_demand);
    for (int row = 0; row < length_; row += kLanes) {
      const Vec room = aim / max(load(caps_.demand() + row), splat(0.1));
      const Vec share = load(&shares_[row]) * min(room, 1 + (0.02 * (room - 1)));
      store(&shares_[row], min(max(share, splat(kLeastShare)), splat(1.0)));
    }
    has_shares_ = std::ranges::min(shares_) < 1;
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
      store(rows_[kCurvature] + row, weight * max(as_far_as(load(caps_.least() + row)),
                                                  as_far_as(load(caps_.most() + row))));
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
  Matrix<double> directions_;  // of each term: delta in each row
  Caps caps_;
  Doubles shares_;  // per row; kept from node to node
  bool has_shares_ = false;
  Matrix<double> factors_;
  Matrix<double> rows_;
  Matrix<double> matrix_;
};

PYFASTSUB_END_KERNELS
