// How far a model may move along each term's direction, so that every mean stays in its range
// whichever terms the model drops. A row that is short of room raises a toll on the terms that use
// it, and each term's cap falls to where its gain is worth its tolls.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "base/matrix.hpp"
#include "glm/means.hpp"
#include "glm/relaxation.hpp"
#include "simd/arrays.hpp"
#include "simd/elementary.hpp"
#include "simd/target.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

// Of the way to the edge of its range, that a mean may go.
constexpr double kMostUsage = 0.92;

class Caps {
 public:
  // Each row's delta starts from `start`, and each term adds its cap, or less, times its direction.
  Caps(const Means& means, const double* start, const Matrix<double>& directions, Worker& worker)
      : means_(means),
        start_(start),
        directions_(directions),
        worker_(worker),
        rows_(kRows, means.problem.length()) {}

  void find(const std::vector<Relaxation::Entry>& ideal, double price) {
    terms_.reset(kTermRows, count());
    for (int j = 0; j < count(); ++j) {
      // No term needs more than it takes to pay its price.
      const double q = std::abs(ideal[j].q);
      const double surplus = (q * q) - (ideal[j].ceiling * 1.1 * price * ideal[j].width);
      terms_[kGain][j] = q;
      terms_[kSoftness][j] = 1 / ideal[j].ceiling;
      terms_[kCap][j] = (q - std::sqrt(std::max(surplus, 0.0))) / ideal[j].ceiling;
    }
    is_cramped_ = find_ranges() > kMostUsage;
    std::copy_n(rows_[kUsage], rows_.columns(), rows_[kDemand]);
    if (is_cramped_) {
      make_room();
    }
  }

  double operator[](int term) const { return terms_[kCap][term]; }
  bool is_cramped() const { return is_cramped_; }
  // Per row: the least and the most that its delta can be, and the share of its way to the edge
  // that it would have gone with no tolls.
  const double* least() const { return rows_[kLeast]; }
  const double* most() const { return rows_[kMost]; }
  const double* demand() const { return rows_[kDemand]; }

 private:
  enum Row : std::uint8_t { kLeast, kMost, kUsage, kDemand, kRows };
  enum TermRow : std::uint8_t { kCap, kGain, kSoftness, kUse, kTermRows };

  int count() const { return directions_.rows(); }
  Vec get(TermRow which, int term) const { return load(terms_[which] + term); }

  // Returns the largest usage.
  double find_ranges() {
    const double* caps = terms_[kCap];
    Vec most_usage{};
    for (int row = 0; row < means_.problem.length(); row += kLanes) {
      Vec total{};
      Vec spread{};
      for (int j = 0; j < count(); ++j) {
        const Vec move = caps[j] * load(directions_[j] + row);
        total += move;
        spread += abs(move);
      }
      const auto counts = load(&means_.weights[row]) > 0;
      const Vec middle = load(start_ + row) + (0.5 * total);
      const Vec least = counts ? middle - (0.5 * spread) : Vec{};
      const Vec most = counts ? middle + (0.5 * spread) : Vec{};
      const Vec usage = max(load(&means_.up[row]) * most, -load(&means_.down[row]) * least);
      store(rows_[kLeast] + row, least);
      store(rows_[kMost] + row, most);
      store(rows_[kUsage] + row, usage);
      most_usage = max(most_usage, usage);
    }
    worker_.spend(0.5 * rows_.columns() * count());
    return largest(most_usage);
  }

  // In stages, so that the first rows do not decide alone which terms give way.
  void make_room() {
    constexpr int kStages = 3;
    constexpr int kMostRows = 100;
    for (int stage = 1;; ++stage) {
      std::vector<std::pair<double, int>> cramped;
      for (int row = 0; row < means_.problem.n_rows; ++row) {
        if (rows_[kUsage][row] > kMostUsage) {
          cramped.emplace_back(rows_[kUsage][row], row);
        }
      }
      std::ranges::sort(cramped, std::greater());
      const double part = std::min(1.0 * stage / kStages, 1.0);
      cramped.resize(std::min<std::size_t>(cramped.size(), kMostRows * stage));
      for (const auto& [usage, row] : cramped) {
        const double wanted = usage - (part * (usage - (0.98 * kMostUsage)));
        relieve(row, means_.up[row], wanted);
        relieve(row, -means_.down[row], wanted);
      }
      if (!(find_ranges() > kMostUsage)) {
        return;
      }
    }
  }

  // Brings `side` times the row's delta down to `wanted`, at most.
  void relieve(int row, double side, double wanted) {
    constexpr int kHalvings = 8;
    if (side * rows_[side > 0 ? kMost : kLeast][row] <= wanted) {
      return;
    }
    double largest_use = 0;
    for (int j = 0; j < count(); ++j) {
      terms_[kUse][j] = std::max(side * directions_[j][row], 0.0);
      largest_use = std::max(largest_use, terms_[kUse][j]);
    }
    const auto cap_at = [&](double toll, int j) {
      const Vec worth = (get(kGain, j) - (toll * get(kUse, j))) * get(kSoftness, j);
      return min(max(worth, Vec{}), get(kCap, j));
    };
    const auto fits = [&](double toll) {
      Vec used{};
      for (int j = 0; j < count(); j += kLanes) {
        used += get(kUse, j) * cap_at(toll, j);
      }
      return !((side * start_[row]) + sum(used) > wanted);
    };
    worker_.spend(20.0 * count());
    if (fits(0)) {
      return;
    }
    double too_low = 0;
    double toll = 0.25 / largest_use;
    while (!fits(toll)) {  // In the end every cap that the row feels is 0.
      too_low = std::exchange(toll, 2 * toll);
    }
    for (int step = 0; step < kHalvings; ++step) {
      const double middle = (too_low + toll) / 2;
      (fits(middle) ? toll : too_low) = middle;
    }
    for (int j = 0; j < count(); j += kLanes) {
      store(terms_[kCap] + j, cap_at(toll, j));
      store(terms_[kGain] + j, get(kGain, j) - (toll * get(kUse, j)));
    }
    worker_.spend(1500);
  }

  const Means& means_;
  const double* start_;
  const Matrix<double>& directions_;
  Worker& worker_;
  Matrix<double> rows_;
  Matrix<double> terms_;
  bool is_cramped_ = false;
};

PYFASTSUB_END_KERNELS
