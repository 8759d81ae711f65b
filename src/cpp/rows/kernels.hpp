// The loops behind rows.hpp, compiled once per instruction set. Each copy must give the same bits,
// or ties between models could fall differently: so sums run in an order that does not depend on
// the vector width, and the build forbids fused multiply-adds here.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "rows/rows.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// Columns normalised together, so that the three passes over a wide matrix stay in cache.
constexpr Index kPanel = 256;
using Panel = std::array<double, kPanel>;

// The first row is taken off before summing, so that the mean of a constant column is exact.
inline void find_origin(const double* rows, Index height, Index stride, Index width,
                        const double* shares, bool centred, double* origin, Panel& reach) {
  Panel first{};
  Panel mean{};
  for (Index j = 0; centred && j < width; ++j) {
    first[j] = rows[j];
  }
  for (Index i = 0; i < height; ++i) {
    const double* row = rows + (i * stride);
    const double share = shares[i];
    for (Index j = 0; j < width; ++j) {
      const double step = row[j] - first[j];
      const double size = std::fabs(step);
      mean[j] += share * step;
      reach[j] = size > reach[j] ? size : reach[j];
    }
  }
  for (Index j = 0; j < width; ++j) {
    origin[j] = centred ? first[j] + mean[j] : 0;
  }
}

// A power of two that brings `size` near 1, so that squares neither overflow nor underflow.
inline double shrinking_power(double size) {
  const auto exponent =
      std::clamp<std::uint64_t>(std::bit_cast<std::uint64_t>(size) >> 52, 1, 2045);
  return std::bit_cast<double>((2046 - exponent) << 52);
}

inline void normalise_panel(double* rows, Index height, Index stride, Index width,
                            const double* shares, bool centred, Moments<double> moments) {
  Panel scale{};
  find_origin(rows, height, stride, width, shares, centred, moments.origin, scale);
  Panel origin{};
  for (Index j = 0; j < width; ++j) {
    origin[j] = moments.origin[j];
    scale[j] = shrinking_power(scale[j]);
  }
  Panel offset{};
  Panel squares{};
  for (Index i = 0; i < height; ++i) {
    const double* row = rows + (i * stride);
    const double share = shares[i];
    for (Index j = 0; j < width; ++j) {
      const double step = (row[j] - origin[j]) * scale[j];
      offset[j] += share * step;
      squares[j] += share * step * step;
    }
  }
  for (Index j = 0; j < width; ++j) {
    const double rest = centred ? offset[j] : 0;
    const double spread = std::sqrt(std::fabs(squares[j] - (rest * rest)));
    moments.offset[j] = offset[j] = rest / scale[j];
    moments.norm[j] = spread / scale[j];
    scale[j] = spread > 0 ? scale[j] / spread : 0;
  }
  for (Index i = 0; i < height; ++i) {
    double* row = rows + (i * stride);
    const double root_share = std::sqrt(shares[i]);
    for (Index j = 0; j < width; ++j) {
      row[j] = (row[j] - origin[j] - offset[j]) * scale[j] * root_share;
    }
  }
}

// Leaves root mean squares in `moments.norm`.
inline void normalise(double* rows, Index height, Index width, const double* shares, bool centred,
                      Moments<double> moments) {
  for (Index start = 0; start < width; start += kPanel) {
    normalise_panel(rows + start, height, width, std::min(kPanel, width - start), shares, centred,
                    Moments<double>(moments.origin + start, width));
  }
}

inline void add_scaled(const double* gram, const double* ratio, Index width, double* total) {
  for (Index i = 0; i < width; ++i) {
    const double row_ratio = ratio[i];
    for (Index j = 0; j < width; ++j) {
      total[(i * width) + j] += row_ratio * ratio[j] * gram[(i * width) + j];
    }
  }
}

// A column of the rows being absorbed. The widest registers can hold one as the reflector.
constexpr Index kStripRows = 128;
struct alignas(64) Strip {
  std::array<double, kStripRows> values;
};

inline double strip_dot(const Strip& a, const Strip& b) {
  constexpr int kSums = 16;
  std::array<Vec, kSums / kLanes> partial{};
  for (Index i = 0; i < kStripRows; i += kSums) {
    for (int k = 0; k < partial.size(); ++k) {
      partial[k] += load(&a.values[i + (k * kLanes)]) * load(&b.values[i + (k * kLanes)]);
    }
  }
  return folded_sum(partial);
}

// Reflects the strips into the triangle, one column at a time. `steps` is scratch.
inline void absorb(Strip* strips, Index width, double* triangle, double* steps) {
  constexpr double kNegligibleSquare = 1e-200;
  for (Index j = 0; j < width; ++j) {
    const Strip reflector = strips[j];
    const double squares = strip_dot(reflector, reflector);
    if (squares < kNegligibleSquare) {
      continue;
    }
    // The diagonal is kept positive, so the head has no cancellation and the row changes sign.
    double* row = triangle + (j * width);
    const double diagonal = std::sqrt((row[j] * row[j]) + squares);
    const double head = row[j] + diagonal;
    const double gain = 1 / (diagonal * head);
    row[j] = diagonal;
    for (Index k = j + 1; k < width; ++k) {
      steps[k] = gain * ((head * row[k]) + strip_dot(reflector, strips[k]));
      row[k] = (steps[k] * head) - row[k];
    }
    for (Index k = j + 1; k < width; ++k) {
      double* column = strips[k].values.data();
      const double step = steps[k];
      for (Index i = 0; i < kStripRows; i += kLanes) {
        store(column + i, load(column + i) - (step * load(&reflector.values[i])));
      }
    }
  }
}

inline void householder_triangle(const double* rows, Index height, Index width, double* triangle) {
  std::vector<Strip> strips(width);
  std::vector<double> steps(width);
  std::fill_n(triangle, width * width, 0.0);
  for (Index start = 0; start < height; start += kStripRows) {
    const Index count = std::min(kStripRows, height - start);
    for (Index j = 0; j < width; ++j) {
      double* column = strips[j].values.data();
      for (Index i = 0; i < count; ++i) {
        column[i] = rows[((start + i) * width) + j];
      }
      std::fill(column + count, column + kStripRows, 0.0);
    }
    absorb(strips.data(), width, triangle, steps.data());
  }
}

PYFASTSUB_END_KERNELS
