// The two ways to keep X'(y - X b) up to date as b moves. Part of the kernel in path.hpp.
//
// Each has the columns that are `working`, and for those: the `correlation` with the residual,
// `move` to change one coefficient, and `restore` to start again from b, free of drift. `refresh`
// does that and keeps the correlations. A run is
// some neighbouring columns.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "lasso/lasso.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// For tall data: the cross-products are at hand, and every column is working.
class CovarianceUpdates {
 public:
  explicit CovarianceUpdates(const LassoProblem& problem)
      : gram_(problem.matrix), width_(std::ssize(problem.l1)), correlations_(width_) {
    for (Index j = 0; j < width_; ++j) {
      if (squared_norm(j) > 0) {
        working_.push_back(j);
      }
    }
  }

  const Indices& working() const { return working_; }
  void set_working(Indices working) { working_ = std::move(working); }
  Index move_cost() const { return width_; }
  static Index product_cost() { return 1; }
  double squared_norm(Index j) const { return row(j)[j]; }
  double correlation(Index j) const { return correlations_[j]; }
  const Doubles& refreshed_correlations() const { return correlations_; }
  void move(Index j, double step) { add(-step, row(j), width_, correlations_.data()); }

  void correlate_run(Index first, Index count, double* out) const {
    std::copy_n(&correlations_[first], count, out);
  }

  void move_run(Index first, Index count, const double* steps) {
    Accumulator total(correlations_.data(), width_);
    for (Index k = 0; k < count; ++k) {
      total.push(-steps[k], row(first + k));
    }
  }

  void products(Index j, std::span<const Index> others, double* out) const {
    for (const Index other : others) {
      *out++ = row(other)[j];
    }
  }

  void restore(const Indices& active, const Doubles& coef) {
    std::copy_n(row(width_), width_, correlations_.begin());
    Accumulator total(correlations_.data(), width_);
    for (const Index j : active) {
      total.push(-coef[j], row(j));
    }
  }

  // Returns the RSS.
  double refresh(const Indices& active, const Doubles& coef) {
    restore(active, coef);
    return rss(coef);
  }

  double rss(const Doubles& coef) const {
    return squared_norm(width_) - dot(coef.data(), row(width_), width_) -
           dot(coef.data(), correlations_.data(), width_);
  }

 private:
  const double* row(Index i) const { return gram_ + (i * (width_ + 1)); }

  const double* gram_;
  Index width_;
  Indices working_;
  Doubles correlations_;
};

// For wide data: the residual is kept, and only the columns that pass screening are working.
class ResidualUpdates {
 public:
  explicit ResidualUpdates(const LassoProblem& problem)
      : rows_(problem.matrix),
        height_(problem.height),
        width_(std::ssize(problem.l1)),
        columns_(width_ + 1),
        squared_norms_(width_ + 1),
        correlations_(width_) {
    gather(width_);
    residual_ = columns_[width_];
  }

  const Indices& working() const { return working_; }
  Index height() const { return height_; }
  Index move_cost() const { return 2 * height_; }
  Index product_cost() const { return height_; }
  const double* column(Index j) const { return columns_[j].data(); }
  const Doubles& residual() const { return residual_; }
  double squared_norm(Index j) const { return squared_norms_[j]; }
  double correlation(Index j) const { return dot(column(j), residual_.data(), padded(height_)); }
  const Doubles& refreshed_correlations() const { return correlations_; }
  void move(Index j, double step) { add(-step, column(j), padded(height_), residual_.data()); }

  void correlate_run(Index first, Index count, double* out) const {
    const auto member = [&](Index k) { return column(first + k); };
    dots(member, count, residual_.data(), padded(height_), out);
  }

  void move_run(Index first, Index count, const double* steps) {
    Accumulator total(residual_.data(), padded(height_));
    for (Index k = 0; k < count; ++k) {
      total.push(-steps[k], column(first + k));
    }
  }

  void products(Index j, std::span<const Index> others, double* out) const {
    const auto other = [&](Index i) { return column(others[i]); };
    dots(other, std::ssize(others), column(j), padded(height_), out);
  }

  void set_working(Indices working) {
    working_ = std::move(working);
    for (const Index j : working_) {
      gather(j);
    }
  }

  void restore(const Indices& active, const Doubles& coef) {
    residual_ = columns_[width_];
    Accumulator total(residual_.data(), padded(height_));
    for (const Index j : active) {
      total.push(-coef[j], column(j));
    }
  }

  // Returns the RSS.
  double refresh(const Indices& active, const Doubles& coef) {
    restore(active, coef);
    for (const Index j : working_) {
      correlations_[j] = correlation(j);
    }
    return rss(coef);
  }

  double rss(const Doubles& /*coef*/) const {
    return dot(residual_.data(), residual_.data(), padded(height_));
  }

  // The correlations of every column with several residuals. The pass is bound by memory, so a few
  // residuals cost little more than one.
  template <std::size_t kCount>
  void correlate_all(const std::array<Doubles, kCount>& residuals,
                     std::array<Doubles, kCount>& correlations) const {
    for (Doubles& target : correlations) {
      target.assign(width_, 0);
    }
    for (Index top = 0; top < height_; top += kRowsAtOnce) {
      correlate_rows(top, std::min(top + kRowsAtOnce, height_), residuals, correlations);
    }
  }

 private:
  static constexpr Index kRowsAtOnce = 12;

  const double* row(Index i) const { return rows_ + (i * (width_ + 1)); }

  template <std::size_t kCount>
  void correlate_rows(Index top, Index bottom, const std::array<Doubles, kCount>& residuals,
                      std::array<Doubles, kCount>& correlations) const {
    constexpr int kVectors = kLanes == 8 ? 3 : 1;  // as many as keep the totals in registers
    std::array<std::array<double, kCount>, kRowsAtOnce> weights{};
    std::array<double*, kCount> targets{};
    for (std::size_t k = 0; k < kCount; ++k) {
      targets[k] = correlations[k].data();
      for (Index i = top; i < bottom; ++i) {
        weights[i - top][k] = residuals[k][i];
      }
    }
    Index j = 0;
    for (; j + (kVectors * kLanes) <= width_; j += kVectors * kLanes) {
      std::array<Vec, kCount * kVectors> totals{};
      for (Index i = top; i < bottom; ++i) {
        const double* values = row(i) + j;
#pragma GCC unroll 24
        for (std::size_t t = 0; t < totals.size(); ++t) {
          totals[t] += weights[i - top][t / kVectors] * load(values + (t % kVectors * kLanes));
        }
      }
#pragma GCC unroll 24
      for (std::size_t t = 0; t < totals.size(); ++t) {
        double* target = targets[t / kVectors] + j + (t % kVectors * kLanes);
        store(target, load(target) + totals[t]);
      }
    }
    for (Index i = top; i < bottom; ++i) {
      for (std::size_t k = 0; k < kCount; ++k) {
        add(residuals[k][i], row(i) + j, width_ - j, correlations[k].data() + j);
      }
    }
  }

  void gather(Index j) {
    if (!columns_[j].empty()) {
      return;
    }
    columns_[j].resize(padded(height_));
    for (Index i = 0; i < height_; ++i) {
      columns_[j][i] = row(i)[j];
    }
    squared_norms_[j] = dot(column(j), column(j), padded(height_));
  }

  const double* rows_;
  Index height_;
  Index width_;
  Indices working_;
  std::vector<Doubles> columns_;  // contiguous copies, made on first use
  Doubles squared_norms_;
  Doubles residual_;
  Doubles correlations_;
};

PYFASTSUB_END_KERNELS
