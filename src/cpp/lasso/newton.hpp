// Solves (X'X + the penalty's curvature) step = slope on the active columns, those whose
// coefficient is not 0. Part of the kernel in path.hpp.
#pragma once

#include <algorithm>
#include <iterator>
#include <span>
#include <vector>

#include "lasso/cholesky.hpp"
#include "lasso/lasso.hpp"
#include "lasso/updates.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

// Many columns at once may be dependent. This much more curvature keeps their factor sound and a
// step from running far along the dependency, and does not move the minimum.
constexpr double kDamping = 1e-11;

// Factors that matrix, following the active set as columns come and go.
template <typename Updates>
class ColumnSystem {
 public:
  ColumnSystem(const LassoProblem& problem, Updates& updates)
      : problem_(problem), updates_(updates), is_member_(problem.l1.size()) {}

  // The matrix has changed, so the factor starts again.
  void reset() {
    cholesky_.clear();
    members_.clear();
    std::ranges::fill(is_member_, 0);
  }

  // `bend(j, others, out)` adds the curvature to the products of column j with a few others. Only
  // the first of those can be j itself.
  template <typename Bend>
  void solve(const Indices& active, const Doubles& coef, const Bend& bend, const Doubles& slope,
             Doubles& step) {
    follow(active, coef, bend);
    values_.clear();
    for (const Index j : members_) {
      values_.push_back(slope[j]);
    }
    cholesky_.solve(values_);
    for (Index place = 0; place < std::ssize(members_); ++place) {
      step[members_[place]] = values_[place];
    }
  }

 private:
  template <typename Bend>
  void follow(const Indices& active, const Doubles& coef, const Bend& bend) {
    for (Index place = std::ssize(members_) - 1; place >= 0; --place) {
      if (coef[members_[place]] == 0) {
        is_member_[members_[place]] = 0;
        members_.erase(members_.begin() + place);
        cholesky_.remove(place);
      }
    }
    for (const Index j : active) {
      if (is_member_[j] == 0 && coef[j] != 0) {
        members_.push_back(j);
        is_member_[j] = 1;
      }
    }
    const auto read = [&](Index place, Index top, Index count, double* out) {
      const auto others = std::span<const Index>(members_).subspan(top, count);
      updates_.products(members_[place], others, out);
      bend(members_[place], others, out);
    };
    while (cholesky_.size() < std::ssize(members_)) {
      problem_.heartbeat.beat();
      cholesky_.grow(std::ssize(members_), read);
    }
  }

  const LassoProblem& problem_;
  Updates& updates_;
  Cholesky cholesky_;
  Indices members_;  // in the factor's order
  std::vector<char> is_member_;
  Doubles values_;
};

// An elastic net can have far more active columns than rows. By the Woodbury identity it is enough
// to factor X diag(1 / l2) X' + alpha * I, which has a row for each row of X.
class RowSystem {
 public:
  RowSystem(const LassoProblem& problem, const ResidualUpdates& updates)
      : problem_(problem), updates_(updates), is_member_(problem.l1.size()) {}

  void solve(const Indices& active, const Doubles& coef, double alpha, const Doubles& slope,
             Doubles& step) {
    const Index height = updates_.height();
    follow(coef);
    cholesky_.clear();
    const auto read = [&](Index j, Index top, Index count, double* out) {
      std::copy_n(&kernel_[(j * height) + top], count, out);
      out[0] += top == j ? alpha : 0;
    };
    while (cholesky_.size() < height) {
      problem_.heartbeat.beat();
      cholesky_.grow(height, read);
    }
    Doubles image(padded(height));
    for (const Index j : active) {
      add(slope[j] / problem_.l2[j], updates_.column(j), padded(height), image.data());
    }
    cholesky_.solve(image);
    for (const Index j : active) {
      const double explained = dot(updates_.column(j), image.data(), padded(height));
      step[j] = (slope[j] - explained) / (alpha * problem_.l2[j]);
    }
  }

 private:
  void follow(const Doubles& coef) {
    const Index height = updates_.height();
    kernel_.resize(height * height);
    for (Index j = 0; j < std::ssize(coef); ++j) {
      const int change = static_cast<int>(coef[j] != 0) - is_member_[j];
      if (change == 0) {
        continue;
      }
      problem_.heartbeat.beat();
      is_member_[j] += change;
      const double* column = updates_.column(j);
      for (Index i = 0; i < height; ++i) {
        add(change * column[i] / problem_.l2[j], column + i, height - i,
            &kernel_[(i * height) + i]);
      }
    }
  }

  const LassoProblem& problem_;
  const ResidualUpdates& updates_;
  Cholesky cholesky_;
  Doubles kernel_;  // the upper triangle of X diag(1 / l2) X' over the members
  std::vector<int> is_member_;
};

PYFASTSUB_END_KERNELS
