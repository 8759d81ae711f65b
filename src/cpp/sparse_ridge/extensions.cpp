#include "sparse_ridge/extensions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/numbers.hpp"

namespace pyfastsub {

GramRows::GramRows(const RidgeProblem& problem)
    : problem_(problem), all_(problem.n_columns()), slot_of_(problem.n_columns(), -1) {
  // 64 MB, or 16 MB where so small a part of the matrix fits that a row is seldom found again.
  const int most_entries = problem.n_columns() <= (1 << 14) ? 1 << 24 : 1 << 22;
  n_slots_ = std::max(most_entries / std::max(problem.n_columns(), 1), 2);
  std::iota(all_.begin(), all_.end(), 0);
}

const float* GramRows::operator[](int column) {
  if (slot_of_[column] < 0) {
    work += work_for(column);
    const int slot = std::exchange(next_slot_, (next_slot_ + 1) % n_slots_);
    if (slot == rows_.size()) {
      rows_.emplace_back(problem_.n_columns() + Matrix<float>::kPadding);
      owners_.push_back(column);
    }
    slot_of_[std::exchange(owners_[slot], column)] = -1;
    slot_of_[column] = slot;
    problem_.loops.dots(problem_.columns, all_, problem_.columns[column], rows_[slot].data());
  }
  return rows_[slot_of_[column]].data();
}

// An error of at most e in each entry of a k-by-k matrix moves no eigenvalue by more than k e.
RidgeExtensions::RidgeExtensions(const RidgeProblem& problem, int max_size)
    : problem_(problem),
      gram_(problem),
      shift_((max_size - problem.base_size + 1) * RidgeLoops::dot_error(problem.n_rows())),
      factor_(max_size - problem.base_size, problem.n_columns()) {}

void RidgeExtensions::fit(const Terms& terms) {
  Columns wanted;
  for (const int term : terms) {
    std::ranges::copy(problem_.columns_of(term), std::back_inserter(wanted));
  }
  const int n_shared =
      static_cast<int>(std::ranges::mismatch(fitted_, wanted).in1 - fitted_.begin());
  fitted_.resize(n_shared);
  responses_.resize(n_shared);
  has_pivot_.resize(n_shared);
  for (int place = n_shared; place < wanted.size(); ++place) {
    push(wanted[place]);
  }
  deflate_from(n_shared);
  is_sound_ = std::ranges::all_of(has_pivot_, std::identity());
  // The sums that made `inners` and this one are in double precision.
  const double margin = 4 * kRoundoff * (problem_.n_rows() + fitted_.size() + 16);
  loss_ = problem_.y_square * (1 - margin) -
          std::inner_product(responses_.begin(), responses_.end(), responses_.begin(), 0.0);
}

void RidgeExtensions::push(int column) {
  const int row = static_cast<int>(fitted_.size());
  double square = problem_.squares[column] + problem_.penalty - shift_;
  double inner = problem_.inners[column];
  weights_.resize(row);
  for (int above = 0; above < row; ++above) {
    weights_[above] = factor_[above][column];
    square -= weights_[above] * weights_[above];
    inner -= weights_[above] * responses_[above];
  }
  has_pivot_.push_back(square > shift_);
  const double scale = has_pivot_.back() ? 1 / std::sqrt(square) : 0;
  problem_.loops.eliminate(factor_, row, gram_[column], weights_.data(), scale);
  fitted_.push_back(column);
  responses_.push_back(inner * scale);
  work_ += (2 + (0.6 * row)) * problem_.n_columns();
}

void RidgeExtensions::deflate_from(int first) {
  const int n_fitted = static_cast<int>(fitted_.size());
  const auto deflate = [&](int row, AlignedVector<double>& squares, AlignedVector<double>& inners) {
    problem_.loops.deflate(factor_[row], responses_[row], squares.data(), inners.data(),
                           problem_.n_columns());
    work_ += 1.5 * problem_.n_columns();
  };
  if (n_kept_ < 0 || n_kept_ > first) {
    kept_squares_ = problem_.squares;
    for (double& square : kept_squares_) {
      square += problem_.penalty - shift_;
    }
    kept_inners_ = problem_.inners;
    n_kept_ = 0;
  }
  for (; n_kept_ < n_fitted - 1; ++n_kept_) {
    deflate(n_kept_, kept_squares_, kept_inners_);
  }
  squares_ = kept_squares_;
  inners_ = kept_inners_;
  if (n_kept_ < n_fitted) {
    deflate(n_kept_, squares_, inners_);
  }
  work_ += 500 + (2.0 * problem_.n_columns());
}

double RidgeExtensions::take_work() {
  return std::exchange(work_, 0) + std::exchange(gram_.work, 0);
}

}  // namespace pyfastsub
