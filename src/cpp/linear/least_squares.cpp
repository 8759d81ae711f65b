#include "linear/least_squares.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/assert.hpp"
#include "base/numbers.hpp"

namespace pyfastsub {
namespace {

// Stands in for a zero pivot, so that the inverse is huge but finite.
constexpr double kSmallestPivot = 1e-100;

}  // namespace

double sum_of_squares(std::span<const double> values) {
  return std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0);
}

LeastSquares::LeastSquares(const Root& root, bool are_independent)
    : root_(root), are_independent_(are_independent), responses_(1) {
  root_.copy_column(root_.response, responses_.front());
}

void LeastSquares::fit(std::span<const int> columns, const std::function<void()>& poll) {
  const auto n_shared = std::ranges::mismatch(offered_, columns).in1 - offered_.begin();
  truncate(static_cast<int>(std::ranges::lower_bound(places_, n_shared) - places_.begin()));
  offered_.resize(n_shared);
  expect(columns.subspan(n_shared));
  for (const int column : columns.subspan(n_shared)) {
    if (poll && size() % kBatch == kBatch - 1) {
      poll();
    }
    offer(column);
  }
}

void LeastSquares::expect(std::span<const int> columns) {
  expected_.assign(columns.rbegin(), columns.rend());
  n_staged_ = 0;
}

void LeastSquares::truncate(int size) {
  if (size < this->size()) {
    offered_.resize(places_[size]);
    places_.resize(size);
    columns_.resize(size);
    n_inverted_ = std::min(n_inverted_, size);
    n_staged_ = size < n_reflected_ ? 0 : n_staged_;
  }
}

Columns LeastSquares::aliased() const {
  Columns aliased;
  for (int place = 0; place < offered_.size(); ++place) {
    if (!std::ranges::binary_search(places_, place)) {
      aliased.push_back(offered_[place]);
    }
  }
  return aliased;
}

void LeastSquares::reflect(int first, int end, std::span<double* const> vectors) const {
  const auto reflectors = std::span(reflectors_).first(end).subspan(first);
  loops_.reflect(reflectors, vectors);
  for (const Reflector& reflector : reflectors) {
    work_ += (20 + (0.5 * (reflector.end - reflector.first))) * vectors.size();
  }
}

void LeastSquares::rotate(int column, Run& rotated) const {
  root_.copy_column(column, rotated);
  reflect(0, size(), std::array{rotated.data()});
}

// Rotates the column, along with the next few that are expected. One reflector then serves several
// columns while it is in the cache, and their sums overlap in the processor.
LeastSquares::Run& LeastSquares::stage(int column) {
  if (expected_.empty() || expected_.back() != column) {
    expect(std::array{column});
  }
  if (n_staged_ == 0) {
    n_staged_ = std::min<int>(kBatch, expected_.size());
    n_reflected_ = 0;
    for (int slot = 0; slot < n_staged_; ++slot) {
      root_.copy_column(expected_[expected_.size() - n_staged_ + slot], staged_[slot]);
    }
  }
  std::array<double*, kBatch> vectors{};
  for (int slot = 0; slot < n_staged_; ++slot) {
    vectors[slot] = staged_[slot].data();
  }
  reflect(n_reflected_, size(), std::span(vectors).first(n_staged_));
  n_reflected_ = size();
  expected_.pop_back();
  return staged_[--n_staged_];
}

void LeastSquares::push(int column) {
  const int position = size();
  PYFASTSUB_ASSERT(position < root_.n_rows);
  if (position == factor_.size()) {
    factor_.emplace_back();
    reflectors_.emplace_back();
    responses_.emplace_back();
  }
  Reflector& reflector = reflectors_[position];
  Run& normal = reflector.normal;
  std::swap(normal, stage(column));
  factor_[position].assign(normal.begin(), normal.begin() + position + 1);
  reflector.first = position;
  reflector.end = std::max(
      {root_.height[column], position + 1, position > 0 ? reflectors_[position - 1].end : 0});
  reflector.strength = 0;

  double& pivot = factor_[position].back();
  const auto below = std::span(normal).first(reflector.end).subspan(position + 1);
  const double norm = std::sqrt((pivot * pivot) + sum_of_squares(below));
  if (norm < kSmallestPivot) {
    pivot = kSmallestPivot;
  } else if (!below.empty()) {
    const double diagonal = -std::copysign(norm, pivot);
    const double scale = 1 / (pivot - diagonal);
    for (double& entry : below) {
      entry *= scale;
    }
    std::fill(&normal[position / kBlock * kBlock], &normal[position], 0);
    normal[position] = 1;
    reflector.strength = (diagonal - pivot) / diagonal;
    pivot = diagonal;
  }

  responses_[position + 1] = responses_[position];
  reflect(position, position + 1, std::array{responses_[position + 1].data()});
  places_.push_back(static_cast<int>(offered_.size()));
  offered_.push_back(column);
  columns_.push_back(column);
  work_ += 400 + (2.0 * root_.n_rows);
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
  return std::span(responses_[size()]).first(root_.n_rows);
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
  loops_.back_substitute(std::span(factor_).first(values.size()), values.data());
  work_ += (30 + (0.2 * values.size())) * values.size();
}

std::vector<double> LeastSquares::coefficients() const { return combination(rotated_response()); }

std::vector<double> LeastSquares::combination(std::span<const double> rotated) const {
  std::vector<double> solution(rotated.begin(), rotated.begin() + size());
  back_substitute(solution);
  return solution;
}

Columns LeastSquares::sources_of(int column) const {
  constexpr double kNegligibleCoefficient = 1e-7;
  Run rotated;
  rotate(column, rotated);
  const std::vector<double> slopes = combination(rotated);
  Columns sources;
  for (int position = 0; position < size(); ++position) {
    if (std::abs(slopes[position]) > kNegligibleCoefficient) {
      sources.push_back(columns_[position]);
    }
  }
  return sources;
}

void LeastSquares::invert() {
  inverse_.resize(factor_.size());
  variances_.resize(factor_.size());
  for (; n_inverted_ < size(); ++n_inverted_) {
    const int last = n_inverted_;
    Run& inverse = inverse_[last];
    inverse.assign(last + 1, 0);
    inverse[last] = 1;
    back_substitute(inverse);
    variances_[last].resize(last + 1);
    for (int position = 0; position <= last; ++position) {
      const double before = position < last ? variances_[last - 1][position] : 0;
      variances_[last][position] = before + (inverse[position] * inverse[position]);
    }
  }
}

std::span<const double> LeastSquares::inverse_column(int position) {
  invert();
  return inverse_[position];
}

std::span<const double> LeastSquares::variances() {
  invert();
  return columns_.empty() ? std::span<const double>() : variances_[size() - 1];
}

bool LeastSquares::passes_rank_rule() {
  if (are_independent_) {
    return true;
  }
  // A variance is one over the squared distance of its column from the span of the others.
  constexpr double kLargest = 1 / (kRankTolerance * kRankTolerance);
  return std::abs(factor_[size() - 1].back()) > kRankTolerance &&
         std::ranges::all_of(variances(), [](double variance) { return variance < kLargest; });
}

}  // namespace pyfastsub
