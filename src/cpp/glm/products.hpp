// Products of long, padded runs, and the sweep that inverts their cross-products.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "base/matrix.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

using Runs = std::span<const double* const>;

// A tile of sums fills half the registers, and its runs' rows in a block stay in the nearest cache.
constexpr int kTileHeight = 4;
constexpr int kTileWidth = kLanes == 8 ? 4 : 2;
constexpr int kRowsPerBlock = 512;
using Tile = std::array<std::array<Vec, kTileWidth>, kTileHeight>;

// Adds the halves of a vector, and so on, where `sum` would take the lanes one by one.
template <int kCount = kLanes, class Vector>
[[gnu::always_inline]] inline double quick_sum(Vector value) {
  if constexpr (kCount == 2) {
    return value[0] + value[1];
  } else {
    using Half [[gnu::vector_size(kCount * sizeof(double) / 2)]] = double;
    Half low;
    Half high;
    std::memcpy(&low, &value, sizeof low);
    std::memcpy(&high, reinterpret_cast<const char*>(&value) + sizeof low, sizeof high);
    return quick_sum<kCount / 2>(low + high);
  }
}

// The runs from `first` on, the last repeated as need be.
template <int kCount>
std::array<const double*, kCount> runs_from(Runs runs, int first) {
  std::array<const double*, kCount> chosen;
  for (int index = 0; index < kCount; ++index) {
    chosen[index] = runs[std::min<int>(first + index, runs.size() - 1)];
  }
  return chosen;
}

[[gnu::always_inline]] inline Tile tile_of_products(Runs runs, int top, int left,
                                                    const double* weights, int first, int end) {
  const auto above = runs_from<kTileHeight>(runs, top);
  const auto beside = runs_from<kTileWidth>(runs, left);
  Tile tile{};
  for (int row = first; row < end; row += kLanes) {
    const Vec weight = load(weights + row);
    for (int j = 0; j < kTileWidth; ++j) {
      const Vec weighted = weight * load(beside[j] + row);
      for (int i = 0; i < kTileHeight; ++i) {
        tile[i][j] += weighted * load(above[i] + row);
      }
    }
  }
  return tile;
}

// The weighted products of each pair of runs, with zeros round them.
inline void cross_products(Runs runs, const double* weights, int length, Matrix<double>& products) {
  const int count = static_cast<int>(runs.size());
  products.reset(count + kTileHeight, count + kTileHeight);
  for (int first = 0; first < length; first += kRowsPerBlock) {
    const int end = std::min(first + kRowsPerBlock, length);
    for (int top = 0; top < count; top += kTileHeight) {
      for (int left = 0; left < std::min(top + kTileHeight, count); left += kTileWidth) {
        const Tile tile = tile_of_products(runs, top, left, weights, first, end);
        for (int i = 0; i < kTileHeight; ++i) {
          for (int j = 0; j < kTileWidth; ++j) {
            products[top + i][left + j] += quick_sum(tile[i][j]);
          }
        }
      }
    }
  }
  for (int row = 0; row < products.rows(); ++row) {
    const int n_kept = row < count ? row + 1 : 0;
    std::fill(products[row] + n_kept, products[row] + products.stride(), 0);
  }
  for (int row = 0; row < count; ++row) {
    for (int column = 0; column < row; ++column) {
      products[column][row] = products[row][column];
    }
  }
}

// sums[i] = scale * (the sum over j of factors[i][j] * runs[j]), row by row.
inline void combine_runs(Runs runs, const Matrix<double>& factors, const double* scale, int length,
                         Matrix<double>& sums) {
  constexpr int kWidth = 2;  // of vectors, since `length` may have no more as a factor
  constexpr int kHeight = kTileHeight * kTileWidth / kWidth;
  const int count = factors.rows();
  sums.reshape(count, length);
  for (int row = 0; row < length; row += kWidth * kLanes) {
    for (int top = 0; top < count; top += kHeight) {
      std::array<const double*, kHeight> own;
      for (int i = 0; i < kHeight; ++i) {
        own[i] = factors[std::min(top + i, count - 1)];
      }
      std::array<std::array<Vec, kWidth>, kHeight> tile{};
      for (int j = 0; j < runs.size(); ++j) {
        const std::array<Vec, kWidth> values{load(runs[j] + row), load(runs[j] + row + kLanes)};
        for (int i = 0; i < kHeight; ++i) {
          tile[i][0] += own[i][j] * values[0];
          tile[i][1] += own[i][j] * values[1];
        }
      }
      for (int i = 0; i < kHeight; ++i) {
        double* target = sums[std::min(top + i, count - 1)] + row;
        store(target, tile[i][0] * load(scale + row));
        store(target + kLanes, tile[i][1] * load(scale + row + kLanes));
      }
    }
  }
}

// Sweeps one column of a symmetric matrix. Among the swept columns it then holds minus the inverse,
// and beside them the coefficients of the other columns. It needs a spare row.
inline void sweep(Matrix<double>& matrix, int order, int column) {
  double* pivot_row = matrix[column];
  const double reciprocal = 1 / pivot_row[column];
  Vec lanes;
  for (int lane = 0; lane < kLanes; ++lane) {
    lanes[lane] = lane;
  }
  // A vector of the pivot's row at a time, so that each entry is read and written once.
  double* multiples = matrix[order];
  for (int row = 0; row < order; ++row) {
    multiples[row] = row == column ? 0 : pivot_row[row] * reciprocal;
  }
  const std::ptrdiff_t stride = matrix.stride();
  for (int entry = 0; entry < order; entry += kLanes) {
    const auto is_pivot = lanes == splat(1.0 * column - entry);
    const Vec pivots = is_pivot ? splat(-1.0) : load(pivot_row + entry);
    const Vec kept = is_pivot ? Vec{} : splat(1.0);
    double* target = matrix[0] + entry;
    for (int row = 0; row < order; ++row, target += stride) {
      store(target, (kept * load(target)) - (multiples[row] * pivots));
    }
  }
  for (int entry = 0; entry < order; entry += kLanes) {
    store(pivot_row + entry, reciprocal * load(pivot_row + entry));
  }
  pivot_row[column] = -reciprocal;
}

PYFASTSUB_END_KERNELS
