// The perspective bound with a cap on each variable. Given that dropping any set D of terms costs
// at least 2 v'z - v'Hv, for every v that is zero outside D and within the caps, it finds a `base`
// and a `cost` for each term such that dropping D costs at least base + the sum of its costs.
//
// With a ceiling L and any u, as in kernels/perspective.hpp: q = z + (L - H)u, base = -u'(L - H)u,
// and the cost of term j is the largest 2 v q_j - L_j v^2 that its cap allows.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "base/numbers.hpp"
#include "kernels/ceiling.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

// The models that are sought keep from `fewest` to `most` of the terms' columns, and each further
// column lowers their limit by about `price`.
struct Wanted {
  int fewest;
  int most;
  double price;
};

class Relaxation {
 public:
  // What is known of one term. The matrix has a unit diagonal on this scale.
  struct Entry {
    int width = 1;
    double z = 0;
    double cap = kInfinity;  // if it is finite, v lies between 0 and this
    double u = 0;
    double ceiling = 1;
    double q = 0;
    double cost = 0;
  };

  explicit Relaxation(Worker& worker) : worker_(worker), ceiling_(worker) {}

  // Forgets which terms were in doubt, and what the price was.
  void restart(int count) {
    undecided_.reset(1, count);
    std::fill_n(undecided_[0], count, 1.0F);
    cutoff_ = 0;
  }

  // Improves the entries' u under a new ceiling, and works out the rest from it.
  void improve(const Matrix<double>& matrix, std::vector<Entry>& entries, const Wanted& wanted) {
    constexpr int kRounds = 8;
    const int count = static_cast<int>(entries.size());
    worker_.spend(count * count * (25 + (0.1 * count)) + (800.0 * count));
    cutoff_ = cutoff_ > 0 ? cutoff_ : first_cutoff(entries, wanted);
    find_ceiling(matrix, entries);
    dropped_.resize(count);
    for (int round = 0; round < kRounds; ++round) {
      multiply(matrix, entries);
      step(entries, wanted);
    }
    multiply(matrix, entries);
    base_ = 0;
    for (int j = 0; j < count; ++j) {
      Entry& entry = entries[j];
      entry.q = entry.z + (entry.ceiling * entry.u) - products_[j];
      base_ -= entry.u * (entry.q - entry.z);
      const double v =
          std::clamp(entry.q / entry.ceiling, entry.cap < kInfinity ? 0 : -kInfinity, entry.cap);
      entry.cost = v * ((2 * entry.q) - (entry.ceiling * v));
    }
    note_undecided();
  }

  double price() const { return cutoff_ * cutoff_; }

  // For each number of columns up to `most`: the least cost of keeping no more than that.
  std::vector<double> least_costs(const std::vector<Entry>& entries, int most) const {
    std::vector<double> by_column;
    double total = base_;
    for (const Entry& entry : entries) {
      total += entry.cost;
      by_column.insert(by_column.end(), entry.width, entry.cost / entry.width);
    }
    if (!std::isfinite(total)) {
      return std::vector(most + 1, -kInfinity);
    }
    std::ranges::sort(by_column, std::greater());
    by_column.resize(most);
    std::vector<double> costs{total};
    for (const double cost : by_column) {
      costs.push_back(costs.back() - cost);
    }
    return costs;
  }

 private:
  static double first_cutoff(const std::vector<Entry>& entries, const Wanted& wanted) {
    if (wanted.fewest < wanted.most && wanted.price > 0) {
      return std::sqrt(wanted.price);
    }
    std::vector<double> strengths;
    for (const Entry& entry : entries) {
      strengths.insert(strengths.end(), entry.width, std::abs(entry.z) / std::sqrt(entry.width));
    }
    std::ranges::sort(strengths, std::greater());
    return std::max({strengths[std::min<std::size_t>(wanted.most, strengths.size() - 1)],
                     1e-2 * strengths.front(), 1e-9});
  }

  void find_ceiling(const Matrix<double>& matrix, std::vector<Entry>& entries) {
    const int count = static_cast<int>(entries.size());
    narrowed_.reset(count + 1, count);
    for (int row = 0; row < count; ++row) {
      std::copy_n(matrix[row], count, narrowed_[row]);
    }
    ceiling_.find(narrowed_, count, undecided_[0], narrowed_[count]);
    for (int j = 0; j < count; ++j) {
      entries[j].ceiling = std::max(narrowed_[count][j], 1.0005F);
    }
  }

  void multiply(const Matrix<double>& matrix, const std::vector<Entry>& entries) {
    const int count = static_cast<int>(entries.size());
    products_.assign(padded(count), 0);
    for (int j = 0; j < count; ++j) {
      if (entries[j].u != 0) {
        add(entries[j].u, matrix[j], padded(count), products_.data());
      }
    }
  }

  // Moves each u half way to where it would be best if the others stayed, and the price towards
  // one at which a wanted number of columns is kept.
  void step(std::vector<Entry>& entries, const Wanted& wanted) {
    double kept = 0;
    double slope = 0;
    for (int j = 0; j < entries.size(); ++j) {
      Entry& entry = entries[j];
      const double alone = entry.z - products_[j] + entry.u;
      const double strength = entry.cap < kInfinity ? std::max(alone, 0.0) : std::abs(alone);
      // The v and q at which dropping the term costs just its price.
      const double own_price = price() * entry.width;
      const double v = std::min(std::sqrt(own_price / entry.ceiling), entry.cap + 1e-12);
      const double q = (own_price + (entry.ceiling * v * v)) / (2 * v);
      const double whole = std::min(strength, entry.cap);
      const double best = std::clamp((q - strength) / (entry.ceiling - 1), 0.0, whole);
      entry.u += 0.5 * (std::copysign(best, alone) - entry.u);
      dropped_[j] = best < whole ? std::min(best / v, 1.0) : 1;
      kept += entry.width * (1 - dropped_[j]);
      const bool is_partial = 0 < best && best < whole;
      slope += entry.width * (0.05 + (is_partial ? strength / (v * (entry.ceiling - 1)) : 0));
    }
    const auto towards = [&](int size) {
      return cutoff_ * std::clamp(1 + ((kept - size) / slope), 0.7, 1.3);
    };
    cutoff_ = std::clamp(std::sqrt(wanted.price), towards(wanted.most), towards(wanted.fewest));
  }

  void note_undecided() {
    double total = 1e-9;
    for (double& share : dropped_) {
      total += share *= 1 - share;
    }
    for (int j = 0; j < dropped_.size(); ++j) {
      undecided_[0][j] = 0.5 * (undecided_[0][j] + (dropped_[j] * dropped_.size() / total) + 0.02);
    }
  }

  Worker& worker_;
  Ceiling ceiling_;
  Matrix<float> narrowed_;  // the matrix, and then its ceiling
  Matrix<float> undecided_;
  Doubles products_;             // H u
  std::vector<double> dropped_;  // the share of each term
  double cutoff_ = 0;            // the root of the price
  double base_ = 0;
};

PYFASTSUB_END_KERNELS
