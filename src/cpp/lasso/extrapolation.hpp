// Anderson's extrapolation of sweeps. Part of the kernel in path.hpp.
//
// Once the signs have settled a sweep is a linear map, and the slow part of its error lies in the
// span of the last few moves. The combination of their ends whose own move is least cancels it.
#pragma once

#include <array>
#include <iterator>

#include "lasso/lanes.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

template <typename T>
class Extrapolation {
 public:
  static constexpr int kSweeps = 8;

  // Keeps the coefficients of these columns after this many sweeps.
  void record(int sweeps, const Indices& columns, const Doubles& coef) {
    Doubles& point = points_[sweeps];
    point.resize(columns.size() * kFits<T>);
    for (Index place = 0; place < std::ssize(columns); ++place) {
      put(point.data(), place, get<T>(coef.data(), columns[place]));
    }
  }

  // The last record, by place among the columns.
  const double* latest() const { return points_.back().data(); }

  // The result may be worse than `latest`, or not finite.
  void apply(const Indices& columns, Doubles& coef) const {
    const std::array<T, kSweeps> weights = find_weights(std::ssize(columns));
    for (Index place = 0; place < std::ssize(columns); ++place) {
      const T last = get<T>(latest(), place);
      T change{};
      for (int k = 0; k + 1 < kSweeps; ++k) {
        change += weights[k] * (get<T>(points_[k + 1].data(), place) - last);
      }
      put(coef.data(), columns[place], last + change);
    }
  }

 private:
  using Square = std::array<std::array<T, kSweeps>, kSweeps>;

  // The lower triangle of the moves' cross-products.
  Square products(Index count) const {
    Square gram{};
    for (Index place = 0; place < count; ++place) {
      std::array<T, kSweeps> moves{};
#pragma GCC unroll 8
      for (int k = 0; k < kSweeps; ++k) {
        moves[k] = get<T>(points_[k + 1].data(), place) - get<T>(points_[k].data(), place);
#pragma GCC unroll 8
        for (int i = 0; i <= k; ++i) {
          gram[k][i] += moves[k] * moves[i];
        }
      }
    }
    return gram;
  }

  // Solves gram * weights = 1 by elimination, and scales them to sum to 1.
  std::array<T, kSweeps> find_weights(Index count) const {
    constexpr double kRidge = 1e-13;
    constexpr double kTiny = 1e-100;  // for a lane that no longer moves
    Square gram = products(count);
    std::array<T, kSweeps> weights{};
    for (int k = 0; k < kSweeps; ++k) {
      gram[k][k] += (kRidge * gram[k][k]) + kTiny;
      weights[k] += 1;
    }
    for (int k = 0; k < kSweeps; ++k) {
      for (int i = k + 1; i < kSweeps; ++i) {
        const T ratio = gram[i][k] / gram[k][k];
        weights[i] -= ratio * weights[k];
        for (int j = k + 1; j <= i; ++j) {
          gram[i][j] -= ratio * gram[j][k];
        }
      }
    }
    T total{};
    for (int k = kSweeps - 1; k >= 0; --k) {
      for (int i = k + 1; i < kSweeps; ++i) {
        weights[k] -= gram[i][k] * weights[i];
      }
      total += weights[k] /= gram[k][k];
    }
    for (T& weight : weights) {
      weight /= total;
    }
    return weights;
  }

  std::array<Doubles, kSweeps + 1> points_;
};

PYFASTSUB_END_KERNELS
