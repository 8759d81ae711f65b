// The updates of updates.hpp for sparse columns. Part of the kernel in path.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>

#include "lasso/lanes.hpp"
#include "lasso/lasso.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// Sums of multiples of the columns, one in each lane. A sum is kept uncentred beside its own shift,
// so a column touches only its entries.
template <typename T>
class SparseSums {
 public:
  explicit SparseSums(const LassoProblem& problem)
      : columns_(problem.sparse), shifts_(problem.shifts), sums_(problem.height * kFits<T>) {}

  Index entries(Index j) const { return columns_.starts[j + 1] - columns_.starts[j]; }

  void add(Index j, T multiple) {
    const std::int32_t* rows = columns_.rows + columns_.starts[j];
    const double* values = columns_.values + columns_.starts[j];
    double* sums = sums_.data();
    const Index count = entries(j);
#pragma GCC unroll 4
    for (Index k = 0; k < count; ++k) {
      put(sums, rows[k], get<T>(sums, rows[k]) + (values[k] * multiple));
    }
    shift_ += shifts_[j] * multiple;
  }

  T product(Index j) const {
    const std::int32_t* rows = columns_.rows + columns_.starts[j];
    const double* values = columns_.values + columns_.starts[j];
    const Index count = entries(j);
    std::array<T, 4> totals{};
    Index k = 0;
    for (; k + 4 <= count; k += 4) {
      for (int i = 0; i < 4; ++i) {
        totals[i] += values[k + i] * get<T>(sums_.data(), rows[k + i]);
      }
    }
    for (; k < count; ++k) {
      totals[0] += values[k] * get<T>(sums_.data(), rows[k]);
    }
    return (totals[0] + totals[1]) + (totals[2] + totals[3]) - (shifts_[j] * shift_);
  }

  // Zeroes the sums, if these are all the columns in them.
  void clear(std::span<const Index> columns) {
    for (const Index j : columns) {
      for (Index k = columns_.starts[j]; k < columns_.starts[j + 1]; ++k) {
        put(sums_.data(), columns_.rows[k], T{});
      }
    }
    shift_ = T{};
  }

  // Makes the sums y - X b, where y is the column after those of b.
  void set_residuals(const Indices& columns, const Doubles& coef) {
    const double* y = columns_.values + columns_.starts[std::ssize(coef) / kFits<T>];
    for (Index i = 0; i < height(); ++i) {
      put(sums_.data(), i, y[i] - T{});
    }
    shift_ = T{};
    for (const Index j : columns) {
      if (const T value = get<T>(coef.data(), j); any_positive(magnitude(value))) {
        add(j, -value);
      }
    }
  }

  T product(const SparseSums& other) const {
    T total{};
    for (Index i = 0; i < height(); ++i) {
      total += get<T>(sums_.data(), i) * get<T>(other.sums_.data(), i);
    }
    return total - (shift_ * other.shift_);
  }

  T squared_norm() const {
    const T total = product(*this);
    return total < 0 ? T{} : total;
  }

  void add(const SparseSums& other, T multiple) {
    for (Index i = 0; i < height(); ++i) {
      put(sums_.data(), i, get<T>(sums_.data(), i) + (multiple * get<T>(other.sums_.data(), i)));
    }
    shift_ += multiple * other.shift_;
  }

 private:
  Index height() const { return std::ssize(sums_) / kFits<T>; }

  SparseColumns columns_;
  const double* shifts_;
  Doubles sums_;
  T shift_{};
};

// No working column may be constant.
class SparseUpdates {
 public:
  explicit SparseUpdates(const LassoProblem& problem)
      : residual_(problem),
        joining_(problem),
        correlations_(problem.l1.size()),
        mean_entries_(problem.sparse.starts[problem.l1.size()] / std::ssize(problem.l1)) {}

  const Indices& working() const { return working_; }
  void set_working(Indices working) { working_ = std::move(working); }
  Index move_cost() const { return 16 * (mean_entries_ + 1); }
  static double squared_norm(Index /*j*/) { return 1; }
  double correlation(Index j) const { return residual_.product(j); }
  const Doubles& refreshed_correlations() const { return correlations_; }
  void move(Index j, double step) { residual_.add(j, -step); }

  // The factor asks about the same few columns, or the last of them, for many j in turn. So those
  // are spread out once, a lane each.
  void products(Index j, std::span<const Index> others, double* out) {
    if (others.size() > spread_.size() ||
        !std::ranges::equal(others, std::span(spread_).last(others.size()))) {
      joining_.clear(spread_);
      spread_.assign(others.begin(), others.end());
      for (Index lane = 0; lane < std::ssize(others); ++lane) {
        Vec unit{};
        unit[lane] = 1;
        joining_.add(others[lane], unit);
      }
    }
    const Vec all = joining_.product(j);
    for (Index lane = spread_.size() - others.size(); lane < std::ssize(spread_); ++lane) {
      *out++ = all[lane];
    }
  }

  // Returns the RSS.
  double refresh(const Indices& active, const Doubles& coef) {
    residual_.set_residuals(active, coef);
    for (const Index j : working_) {
      correlations_[j] = correlation(j);
    }
    return residual_.squared_norm();
  }

 private:
  SparseSums<double> residual_;
  SparseSums<Vec> joining_;
  Indices spread_;
  Indices working_;
  Doubles correlations_;
  Index mean_entries_;
};

PYFASTSUB_END_KERNELS
