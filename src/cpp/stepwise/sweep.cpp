#include "stepwise/sweep.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pyfastsub {

Sweep::Sweep(const Problem& problem, bool reversible)
    : problem_(problem),
      reversible_(reversible),
      smallest_square_(problem.rank_tolerance * problem.rank_tolerance),
      coefficients_(problem.response) {
  restart();
}

void Sweep::restart() {
  const int count = problem_.response + 1;
  columns_.clear();
  inside_.assign(count, 0);
  vectors_.reshape(problem_.n_rows, count);
  square_.assign(count, 0);
  inner_.assign(count, 0);
  for (int row = 0; row < problem_.n_rows; ++row) {
    for (int column = 0; column < count; ++column) {
      const double entry = problem_.row(row)[column];
      vectors_[row][column] = entry;
      square_[column] += entry * entry;
      inner_[column] += entry * problem_.y[row];
    }
  }
}

void Sweep::project_on(int column) {
  const int count = vectors_.columns();
  multiples_.assign(count, 0);
  double* __restrict multiples = multiples_.data();
  for (int row = 0; row < vectors_.rows(); ++row) {
    const double* __restrict entries = vectors_[row];
    const double weight = entries[column] / square_[column];
    for (int other = 0; other < count; ++other) {
      multiples[other] += weight * entries[other];
    }
  }
}

// A residual becomes a dual, or the reverse, on division by its square.
void Sweep::eliminate(int column) {
  const int count = vectors_.columns();
  const double reciprocal = 1 / square_[column];
  multiples_[column] = 0;
  std::ranges::fill(square_, 0);
  std::ranges::fill(inner_, 0);
  const double* __restrict multiples = multiples_.data();
  double* __restrict square = square_.data();
  double* __restrict inner = inner_.data();
  for (int row = 0; row < vectors_.rows(); ++row) {
    double* __restrict entries = vectors_[row];
    const double pivot = entries[column];
    const double residual = entries[count - 1] - (pivot * multiples[count - 1]);
    entries[column] = pivot * reciprocal;
    for (int other = 0; other < count; ++other) {
      const double entry = entries[other] - (pivot * multiples[other]);
      entries[other] = entry;
      square[other] += entry * entry;
      inner[other] += entry * residual;
    }
  }
}

void Sweep::add(int column) {
  project_on(column);
  if (reversible_) {
    coefficients_[column] = multiples_;
    for (const int inside : columns_) {
      std::vector<double>& on_inside = coefficients_[inside];
      const double overlap = on_inside[column];
      std::ranges::transform(on_inside, coefficients_[column], on_inside.begin(),
                             [&](double old, double moved) { return old - (overlap * moved); });
      multiples_[inside] = overlap / square_[column];
    }
  }
  eliminate(column);
  inside_[column] = 1;
  columns_.push_back(column);
}

void Sweep::remove(int column) {
  std::erase(columns_, column);
  // Undoing a near-dependency would cancel most digits of the other duals.
  constexpr double kLargestSafeVariance = 1e10;
  if (square_[column] > kLargestSafeVariance) {
    const Columns staying = std::move(columns_);
    restart();
    for (const int inside : staying) {
      add(inside);
    }
    return;
  }
  project_on(column);
  const std::vector<double>& on_leaving = coefficients_[column];
  for (const int inside : columns_) {
    std::vector<double>& on_inside = coefficients_[inside];
    const double overlap = multiples_[inside];
    std::ranges::transform(on_inside, on_leaving, on_inside.begin(),
                           [&](double old, double moved) { return old - (overlap * moved); });
    on_inside[column] = -overlap;
  }
  for (int other = 0; other <= problem_.response; ++other) {
    if (inside_[other] == 0) {
      multiples_[other] = -on_leaving[other] / square_[column];
    }
  }
  eliminate(column);
  inside_[column] = 0;
}

// The inner product of the column's vector with y.
double Sweep::target(int column) const {
  return inside_[column] != 0 ? coefficients_[column][problem_.response] : inner_[column];
}

// In both directions the change is y's squared projection on the span of the columns' vectors.
double Sweep::change(const Columns& columns) const {
  if (columns.size() == 1) {
    const int column = columns.front();
    return square_[column] > smallest_square_ ? target(column) * target(column) / square_[column]
                                              : -1;
  }
  const int rows = vectors_.rows();
  Matrix<double> basis(static_cast<int>(columns.size()), rows + 1);  // each vector, then its target
  std::vector<double> squares;
  double total = 0;
  for (const int column : columns) {
    double* vector = basis[static_cast<int>(squares.size())];
    for (int row = 0; row < rows; ++row) {
      vector[row] = vectors_[row][column];
    }
    vector[rows] = target(column);
    for (int earlier = 0; earlier < squares.size(); ++earlier) {
      const double overlap =
          std::transform_reduce(vector, vector + rows, basis[earlier], 0.0) / squares[earlier];
      for (int row = 0; row <= rows; ++row) {
        vector[row] -= overlap * basis[earlier][row];
      }
    }
    squares.push_back(std::transform_reduce(vector, vector + rows, vector, 0.0));
    if (squares.back() <= smallest_square_) {
      return -1;
    }
    total += vector[rows] * vector[rows] / squares.back();
  }
  return total;
}

}  // namespace pyfastsub
