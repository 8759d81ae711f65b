#include "base/least_squares.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace pyfastsub {
namespace {

// Stands in for a zero pivot, so that the inverse is huge but finite.
constexpr double kSmallestPivot = 1e-100;

double dot(const double* left, const double* right, int count) {
  std::array<double, 4> partial{};
  int index = 0;
  for (; index + 4 <= count; index += 4) {
    for (int lane = 0; lane < 4; ++lane) {
      partial[lane] += left[index + lane] * right[index + lane];
    }
  }
  for (; index < count; ++index) {
    partial[0] += left[index] * right[index];
  }
  return (partial[0] + partial[2]) + (partial[1] + partial[3]);
}

void subtract_multiple(double* __restrict target, const double* __restrict source, double multiple,
                       int count) {
  for (int index = 0; index < count; ++index) {
    target[index] -= multiple * source[index];
  }
}

}  // namespace

double sum_of_squares(std::span<const double> values) {
  return dot(values.data(), values.data(), static_cast<int>(values.size()));
}

Columns independent_columns(const Problem& problem, const Columns& columns) {
  LeastSquares fit(problem);
  for (const int column : columns) {
    fit.push_if_independent(column);
  }
  return fit.columns();
}

void LeastSquares::fit(std::span<const int> columns) {
  truncate(static_cast<int>(std::ranges::mismatch(columns_, columns).in1 - columns_.begin()));
  for (const int column : columns.subspan(size())) {
    push(column);
  }
}

void LeastSquares::truncate(int size) {
  columns_.resize(size);
  n_inverted_ = std::min(n_inverted_, size);
}

void LeastSquares::reflect(int position, double* vector) const {
  const Step& step = steps_[position];
  const int below = position + 1;
  const int count = step.height - below;
  if (count == 0) {
    return;
  }
  const double* reflector = &step.column[below];
  const double multiple =
      step.strength * (vector[position] + dot(reflector, vector + below, count));
  vector[position] -= multiple;
  subtract_multiple(vector + below, reflector, multiple, count);
}

void LeastSquares::rotate(int column, std::vector<double>& rotated) const {
  problem_.copy_column(column, rotated);
  for (int position = 0; position < size(); ++position) {
    reflect(position, rotated.data());
  }
}

void LeastSquares::push(int column) {
  const int position = size();
  if (position == steps_.size()) {
    steps_.emplace_back();
  }
  Step& step = steps_[position];
  rotate(column, step.column);
  step.height = std::max(
      {problem_.height[column], position + 1, position > 0 ? steps_[position - 1].height : 0});

  double& pivot = step.column[position];
  const auto below = std::span(step.column).first(step.height).subspan(position + 1);
  const double norm = std::sqrt((pivot * pivot) + sum_of_squares(below));
  if (norm < kSmallestPivot) {
    pivot = kSmallestPivot;
    step.strength = 0;
  } else if (!below.empty()) {
    const double diagonal = -std::copysign(norm, pivot);
    const double scale = 1 / (pivot - diagonal);
    for (double& entry : below) {
      entry *= scale;
    }
    step.strength = (diagonal - pivot) / diagonal;
    pivot = diagonal;
  }

  const std::span<const double> response = rotated_response();
  step.response.assign(response.begin(), response.end());
  reflect(position, step.response.data());
  columns_.push_back(column);
}

bool LeastSquares::push_if_independent(int column) {
  if (size() >= problem_.dimension) {
    return false;
  }
  push(column);
  if (passes_rank_rule()) {
    return true;
  }
  truncate(size() - 1);
  return false;
}

std::span<const double> LeastSquares::rotated_response() const {
  if (columns_.empty()) {
    return problem_.y;
  }
  return steps_[size() - 1].response;
}

double LeastSquares::rss() const {
  const double rss = sum_of_squares(rotated_response().subspan(size()));
  return rss <= kPerfectFit || size() >= problem_.dimension ? 0 : rss;
}

std::vector<double> LeastSquares::coefficients() const {
  const std::span<const double> fitted = rotated_response().first(size());
  std::vector<double> solution(fitted.begin(), fitted.end());
  for (int position = size() - 1; position >= 0; --position) {
    const std::vector<double>& column = steps_[position].column;
    solution[position] /= column[position];
    subtract_multiple(solution.data(), column.data(), solution[position], position);
  }
  return solution;
}

std::span<const double> LeastSquares::factor_column(int position) const {
  return std::span(steps_[position].column).first(position + 1);
}

void LeastSquares::invert() {
  for (; n_inverted_ < size(); ++n_inverted_) {
    const int last = n_inverted_;
    Step& step = steps_[last];
    step.inverse.assign(last + 1, 0);
    step.inverse[last] = 1;
    for (int position = last; position >= 0; --position) {
      const std::vector<double>& column = steps_[position].column;
      step.inverse[position] /= column[position];
      subtract_multiple(step.inverse.data(), column.data(), step.inverse[position], position);
    }
    step.variances.resize(last + 1);
    for (int position = 0; position <= last; ++position) {
      const double before = position < last ? steps_[last - 1].variances[position] : 0;
      step.variances[position] = before + (step.inverse[position] * step.inverse[position]);
    }
  }
}

std::span<const double> LeastSquares::inverse_column(int position) {
  invert();
  return steps_[position].inverse;
}

std::span<const double> LeastSquares::variances() {
  invert();
  return columns_.empty() ? std::span<const double>() : steps_[size() - 1].variances;
}

bool LeastSquares::passes_rank_rule() {
  if (problem_.full_rank) {
    return true;
  }
  // A variance is one over the squared distance of its column from the span of the others.
  const double largest = 1 / (problem_.rank_tolerance * problem_.rank_tolerance);
  return size() <= problem_.dimension &&
         std::ranges::all_of(variances(), [&](double variance) { return variance < largest; });
}

}  // namespace pyfastsub
