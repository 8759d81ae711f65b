#include "sparse_ridge/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "base/numbers.hpp"
#include "linear/least_squares.hpp"

namespace pyfastsub {

RidgeProblem::RidgeProblem(std::span<const double> values, int n_rows, double penalty,
                           const std::vector<Columns>& terms, Rules rules, int base_size,
                           Heartbeat& heartbeat)
    : penalty(penalty),
      rules(std::move(rules)),
      base_size(base_size),
      y(n_rows),
      values_(values),
      stride_(values.size() / n_rows) {
  for (int term = 0; term < terms.size(); ++term) {
    source_.insert(source_.end(), terms[term].begin(), terms[term].end());
    term_of.resize(source_.size(), term);
    first_.push_back(static_cast<int>(source_.size()));
  }
  for (int line = 0; line < n_rows; ++line) {
    y[line] = row(line)[stride_ - 1];
  }
  y_square = sum_of_squares(y);
  copy_columns(heartbeat);
  find_curvatures(heartbeat);
}

// In tiles, since the values are read by rows and written by columns.
void RidgeProblem::copy_columns(Heartbeat& heartbeat) {
  constexpr int kTile = Matrix<float>::kPadding;
  constexpr int kStrip = 512;
  columns.reshape(n_columns(), n_rows());  // which is zeroed when it is new
  squares.assign(n_columns() + kTile, 0);
  inners.assign(n_columns() + kTile, 0);
  for (int left = 0; left < n_columns(); left += kStrip) {
    heartbeat.beat();
    const int right = std::min(left + kStrip, n_columns());
    for (int top = 0; top < n_rows(); top += kTile) {
      const int bottom = std::min(top + kTile, n_rows());
      for (int column = left; column < right; ++column) {
        float* copy = columns[column];
        double square = 0;
        double inner = 0;
        for (int line = top; line < bottom; ++line) {
          const double value = row(line)[source_[column]];
          copy[line] = static_cast<float>(value);
          square += value * value;
          inner += value * y[line];
        }
        squares[column] += square;
        inners[column] += inner;
      }
    }
  }
}

// By Gershgorin's theorem.
void RidgeProblem::find_curvatures(Heartbeat& heartbeat) {
  curvature.assign(n_terms(), 0);
  for (int column = 0; column < n_columns(); ++column) {
    double total = squares[column];
    for (const int other : columns_of(term_of[column])) {
      if (other != column) {
        total += std::abs(loops.dot(columns[column], columns[other], n_rows()));
        heartbeat.beat();
      }
    }
    curvature[term_of[column]] = std::max(curvature[term_of[column]], total);
  }
}

int RidgeProblem::size_of(const Terms& terms) const {
  return std::transform_reduce(terms.begin(), terms.end(), base_size, std::plus(),
                               [this](int term) { return width(term); });
}

// Copies, of either sign, are next to each other in the order of their products with any vector.
bool RidgeProblem::order_twins(std::vector<Terms>& needs) const {
  constexpr int kMostTwins = 64;  // since the rules among them grow as the square
  AlignedVector<float> probe(columns.stride());
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::ranges::generate(probe, [&] { return static_cast<float>(random()); });
  std::vector<std::pair<float, int>> keys;
  for (int term = 0; term < n_terms(); ++term) {
    if (width(term) == 1 && !rules.is_tied(term) && rules.conflicts(term).empty()) {
      keys.emplace_back(std::abs(loops.dot(columns[first_[term]], probe.data(), n_rows())), term);
    }
  }
  std::ranges::sort(keys);
  bool has_twins = false;
  for (int place = 1; place < keys.size(); ++place) {
    const auto [key, term] = keys[place];
    const auto [last_key, last] = keys[place - 1];
    if (key == last_key && needs[last].size() < kMostTwins &&
        are_twins(first_[last], first_[term])) {
      needs[term] = needs[last];
      needs[term].push_back(last);
      has_twins = true;
    }
  }
  return has_twins;
}

// To within what centring and scaling them may have changed.
bool RidgeProblem::are_twins(int left, int right) const {
  constexpr double kTolerance = 16 * kRoundoff;
  const double sign = loops.dot(columns[left], columns[right], n_rows()) < 0 ? -1 : 1;
  double square = 0;
  for (int line = 0; line < n_rows(); ++line) {
    const double difference = row(line)[source_[left]] - (sign * row(line)[source_[right]]);
    square += difference * difference;
  }
  return square <= kTolerance * kTolerance * squares[left];
}

Subproblem RidgeProblem::whole(int size) const {
  Subproblem part{rules.start(), std::vector(size + 1, kInfinity)};
  part.lower.back() = 0;
  return part;
}

// Least squares with the root of the penalty, times the identity, stacked under the columns.
Model RidgeProblem::fit(Terms sorted, std::span<double> scaled) const {
  Columns chosen;
  for (const int term : sorted) {
    chosen.insert(chosen.end(), source_.begin() + first_[term], source_.begin() + first_[term + 1]);
  }
  const int size = static_cast<int>(chosen.size());
  if (size == 0) {
    const double loss = base_size == 0 ? 1 : y_square;  // as it is but for rounding
    return {std::move(sorted), base_size, y_square > kPerfectFit ? loss : 0};
  }
  const double shrink = 1 / std::sqrt(1 + penalty);  // keeps the norms at most 1
  const std::size_t stride = size + 1;
  std::vector<double> stacked((n_rows() + size) * stride);
  for (int line = 0; line < n_rows(); ++line) {
    for (int place = 0; place < size; ++place) {
      stacked[(line * stride) + place] = shrink * row(line)[chosen[place]];
    }
    stacked[(line * stride) + size] = y[line];
  }
  for (int place = 0; place < size; ++place) {
    stacked[((n_rows() + place) * stride) + place] = shrink * std::sqrt(penalty);
  }
  const Root root(stacked, n_rows() + size, kInfinity);
  LeastSquares fit(root, penalty > 100 * kRankTolerance * kRankTolerance);
  Columns places(size);
  std::iota(places.begin(), places.end(), 0);
  fit.fit(places);
  if (!scaled.empty()) {
    const std::vector<double> coefficients = fit.coefficients();
    for (int position = 0; position < fit.size(); ++position) {
      scaled[chosen[fit.columns()[position]]] = shrink * coefficients[position];
    }
  }
  return {std::move(sorted), base_size + size, fit.size() > 0 ? fit.rss() : y_square};
}

double RidgeProblem::work_of_fit(int size) const {
  const double added = size - base_size + 1;
  return 5e3 + (added * (n_rows() + added + 30) * (40 + (0.3 * added)));
}

}  // namespace pyfastsub
