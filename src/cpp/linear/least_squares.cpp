#include "linear/least_squares.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/numbers.hpp"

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

void LeastSquares::fit(std::span<const int> columns, const std::function<void()>& poll) {
  const auto n_shared = std::ranges::mismatch(offered_, columns).in1 - offered_.begin();
  int n_kept = size();
  while (n_kept > 0 && steps_[n_kept - 1].place >= n_shared) {
    --n_kept;
  }
  truncate(n_kept);
  offered_.resize(n_shared);
  for (const int column : columns.subspan(n_shared)) {
    if (poll && size() % 16 == 15) {
      poll();
    }
    offer(column);
  }
}

void LeastSquares::truncate(int size) {
  if (size < this->size()) {
    offered_.resize(steps_[size].place);
    columns_.resize(size);
    n_inverted_ = std::min(n_inverted_, size);
  }
}

Columns LeastSquares::aliased() const {
  Columns aliased;
  for (int place = 0, position = 0; place < offered_.size(); ++place) {
    if (position < size() && steps_[position].place == place) {
      ++position;
    } else {
      aliased.push_back(offered_[place]);
    }
  }
  return aliased;
}

void LeastSquares::reflect(int position, double* vector) const {
  const Step& step = steps_[position];
  const int below = position + 1;
  const int count = step.height - below;
  if (count == 0) {
    return;
  }
  work_ += 60 + (1.5 * count);
  const double* reflector = &step.column[below];
  const double multiple =
      step.strength * (vector[position] + dot(reflector, vector + below, count));
  vector[position] -= multiple;
  subtract_multiple(vector + below, reflector, multiple, count);
}

void LeastSquares::rotate(int column, std::vector<double>& rotated) const {
  root_.copy_column(column, rotated);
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
      {root_.height[column], position + 1, position > 0 ? steps_[position - 1].height : 0});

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
  step.place = static_cast<int>(offered_.size());
  offered_.push_back(column);
  columns_.push_back(column);
}

bool LeastSquares::offer(int column) {
  if (size() < root_.dimension) {
    push(column);
    if (passes_rank_rule()) {
      return true;
    }
    truncate(size() - 1);
  }
  offered_.push_back(column);
  return false;
}

std::span<const double> LeastSquares::rotated_response() const {
  if (columns_.empty()) {
    return root_.y;
  }
  return steps_[size() - 1].response;
}

double LeastSquares::rss() const {
  const double rss = sum_of_squares(rotated_response().subspan(size()));
  if (columns_.empty() && rss > 0) {
    return 1;  // as it is but for rounding
  }
  return rss <= kPerfectFit || size() >= root_.dimension ? 0 : rss;
}

// Divides by the leading block of the factor, of the values' length.
void LeastSquares::back_substitute(std::span<double> values) const {
  work_ += (30 + (0.4 * values.size())) * values.size();
  for (int position = static_cast<int>(values.size()) - 1; position >= 0; --position) {
    const std::vector<double>& column = steps_[position].column;
    values[position] /= column[position];
    subtract_multiple(values.data(), column.data(), values[position], position);
  }
}

std::vector<double> LeastSquares::coefficients() const {
  const std::span<const double> fitted = rotated_response().first(size());
  std::vector<double> solution(fitted.begin(), fitted.end());
  back_substitute(solution);
  return solution;
}

Columns LeastSquares::sources_of(int column) const {
  constexpr double kNegligibleCoefficient = 1e-7;
  std::vector<double> combination;
  rotate(column, combination);
  back_substitute(std::span(combination).first(size()));
  Columns sources;
  for (int position = 0; position < size(); ++position) {
    if (std::abs(combination[position]) > kNegligibleCoefficient) {
      sources.push_back(columns_[position]);
    }
  }
  return sources;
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
    back_substitute(step.inverse);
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
  // A variance is one over the squared distance of its column from the span of the others.
  constexpr double kLargest = 1 / (kRankTolerance * kRankTolerance);
  return are_independent_ ||
         std::ranges::all_of(variances(), [](double variance) { return variance < kLargest; });
}

}  // namespace pyfastsub
