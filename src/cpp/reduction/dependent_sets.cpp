// The part of Reduction that lets branch and bound take exactly dependent columns as they are.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "reduction/reduction.hpp"

namespace pyfastsub {
namespace {

// Of a null vector of norm 1. The first is taken for rounding error, and an entry between the two
// would make some choices among the columns ill-conditioned.
constexpr double kNegligibleWeight = 1e-9;
constexpr double kLeastWeight = 1e-3;
// Of the coefficients to errors in the columns. Any more would leave a margin too wide to prune by.
constexpr double kMostSensitivity = 1e8;

}  // namespace

// Returns a term that stands in the way, or -1.
int Reduction::find_set(const Dependent& dependent, double max_inflation, DependentSet& set) {
  const int n_fixed = reduced_.n_fixed();
  const int rank = fit_.size() - n_fixed;
  LeastSquares::Run rest;
  fit_.rotate(dependent.column, rest);
  const std::vector<double> sources = fit_.combination(rest);
  const double norm = std::sqrt(sum_of_squares(std::span(rest).subspan(n_fixed)));

  set = {.places = {rank + static_cast<int>(reduced_.sets.size())}, .weights = {-norm}};
  double least_source = 1;
  for (int place = 0; place < rank; ++place) {
    const double source = sources[n_fixed + place];
    if (std::abs(source) * reduced_.norms[place] > kNegligibleWeight * norm) {
      set.places.push_back(place);
      set.weights.push_back(source * reduced_.norms[place]);
      least_source = std::min(least_source, std::abs(source));
      for (int row = 0; const double entry : fit_.factor_column(n_fixed + place)) {
        rest[row++] -= source * entry;
      }
    }
  }
  const double distance = std::sqrt(sum_of_squares(std::span(rest).subspan(n_fixed)));
  if (distance > kExactTolerance || norm < kLeastWeight) {
    return dependent.term_to_blame;
  }

  const double length = std::sqrt(sum_of_squares(set.weights));
  int last_term = -1;
  for (int member = 0; member < set.size(); ++member) {
    const int place = set.places[member];
    const int term = problem_.term_of[member ? fit_.columns()[n_fixed + place] : dependent.column];
    const double weight = std::abs(set.weights[member] /= length);
    if (!problem_.is_exchangeable(term) || reduced_.set_of[place] >= 0 || weight < kLeastWeight ||
        inflation_ > max_inflation * weight * weight) {
      return term;
    }
    if (term > last_term) {
      last_term = term;
      set.last = place;
    }
  }
  const double total = std::transform_reduce(sources.begin(), sources.end(), 1.0, std::plus(),
                                             [](double source) { return std::abs(source); });
  const double magnification = 1 + (total / least_source);
  if (magnification * std::sqrt(std::ranges::max(fit_.variances())) > kMostSensitivity) {
    return dependent.term_to_blame;
  }
  magnification_ = std::max(magnification_, magnification);
  set_error_ = std::max(set_error_, distance);
  return -1;
}

int Reduction::separate_dependencies(double max_inflation) {
  if (fit_.size() >= problem_.root.dimension) {
    return dependent_.front().term_to_blame;
  }
  reduced_.set_of.assign(reduced_.n_free(), -1);
  reduced_.null_weights.assign(reduced_.n_free(), 0);
  for (const Dependent& dependent : dependent_) {
    DependentSet set;
    if (const int term = find_set(dependent, max_inflation, set); term >= 0) {
      reduced_.sets.clear();
      return term;
    }
    for (int member = 0; member < set.size(); ++member) {
      reduced_.set_of[set.places[member]] = static_cast<int>(reduced_.sets.size());
      reduced_.null_weights[set.places[member]] = set.weights[member];
    }
    reduced_.sets.push_back(std::move(set));
  }
  // Plain terms come last, so moving these to the very end leaves the starts as they are.
  for (const Dependent& dependent : dependent_) {
    std::erase(reduced_.free, dependent.column);
    reduced_.free.push_back(dependent.column);
    std::erase(reduced_.terms, problem_.term_of[dependent.column]);
    reduced_.terms.push_back(problem_.term_of[dependent.column]);
  }
  return -1;
}

// Only contrasts within a set are estimable, so the inverse may be anything along the null vector.
// There it gets the mean of the set's other variances, which for dummies makes it nearly diagonal.
void Reduction::append_sets() {
  for (const DependentSet& set : reduced_.sets) {
    const int own = set.places.front();
    double variance = 0;
    for (int row = 0; row < reduced_.n_free(); ++row) {
      double column = 0;
      double along = 0;
      for (int member = 1; member < set.size(); ++member) {
        column -= set.weights[member] * reduced_.rows[row][set.places[member]];
        along += set.weights[member] * reduced_.inverse[row][set.places[member]];
      }
      reduced_.rows[row][own] = column / set.weights.front();
      for (int member = 0; member < set.size(); ++member) {
        double& entry = reduced_.inverse[row][set.places[member]];
        entry -= along * set.weights[member];
        variance += entry * entry / (set.size() - 1);
      }
    }
    for (int member = 0; member < set.size(); ++member) {
      reduced_.inverse[own][set.places[member]] = std::sqrt(variance) * set.weights[member];
    }
  }
}

}  // namespace pyfastsub
