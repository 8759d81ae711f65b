// Weighted sums over models, for any loss. Sums over different models merge in any grouping.
#pragma once

#include <cmath>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "tree/rules.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// The weight, mean and variance of a mixture. The weight is exp(scale) * weight, so that none is
// too small to keep its digits.
struct Moments {
  double log_weight() const { return scale + std::log(weight); }

  // Adds the other's weight to this one's, and returns the shares of the sum that each had.
  std::pair<double, double> add_weight(const Moments& other) {
    double added = other.weight;
    if (other.scale > scale) {
      weight *= std::exp(scale - other.scale);
      scale = other.scale;
    } else if (other.scale < scale) {
      added *= std::exp(other.scale - scale);
    }
    const double kept = std::exchange(weight, weight + added);
    return weight > 0 ? std::pair(kept / weight, added / weight) : std::pair(1.0, 0.0);
  }

  // No square of a mean is formed, so a variance far below it loses nothing.
  void mix(const Moments& other, std::pair<double, double> shares) {
    const auto [kept, added] = shares;
    const double step = other.mean - mean;
    mean = kept > added ? mean + (added * step) : other.mean - (kept * step);
    variance = (kept * variance) + (added * (other.variance + (kept * step * step)));
  }

  void add(const Moments& other) { mix(other, add_weight(other)); }
  Moments with(double mean, double variance) const { return {scale, weight, mean, variance}; }

  double scale = -kInfinity;
  double weight = 0;
  double mean = 0;
  double variance = 0;
};

// The heaviest models. Of those that tie to nine digits, the one with the earliest terms leads.
class Leaders {
 public:
  using Entry = std::pair<double, Terms>;  // a log weight, and the sorted terms

  explicit Leaders(int capacity, double floor = -kInfinity) : capacity_(capacity), floor_(floor) {}

  int capacity() const { return capacity_; }
  // A model with a log weight up to this need not be offered.
  double floor() const { return floor_; }
  void offer(double log_weight, Terms terms);
  std::vector<Entry> entries() const { return {entries_.begin(), entries_.end()}; }

 private:
  struct Heavier {
    bool operator()(const Entry& left, const Entry& right) const;
  };

  int capacity_;
  double floor_;
  std::set<Entry, Heavier> entries_;
  std::set<Terms> held_;
};

// An estimate is any number that a model gives with a variance, such as a coefficient.
struct Totals {
  Totals(int n_terms, int n_estimates, Leaders leaders)
      : terms(n_terms), estimates(n_estimates), leaders(std::move(leaders)) {}

  // Totals of no models, which want only leaders that could join these.
  Totals blank() const;
  void merge(const Totals& other);

  Moments all;
  std::vector<Moments> terms;      // over the models that hold each; only the weights count
  std::vector<Moments> estimates;  // over the models that give each
  Leaders leaders;
};

// As run_in_parallel. Each thread's solver adds to a blank copy of `totals`, which gets them all.
Remainder sum_in_parallel(std::vector<Subproblem> parts, Budget budget, Totals& totals,
                          Heartbeat& heartbeat,
                          const std::function<Solver(Totals&, Worker&)>& make_solver);

}  // namespace pyfastsub
