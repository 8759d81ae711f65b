// X diag(squares) X' v for several pairs (squares, v), in one pass over X. A lone product waits for
// memory. Here each value that is loaded serves five, and the second product finds it in cache.
#pragma once

#include <algorithm>
#include <array>

#include "pls/pls.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// A tile of rows by vectors fills the registers.
constexpr Index kTileRows = kLanes == 8 ? 4 : 2;
constexpr Index kTileVectors = 5;
constexpr Index kPanelWidth = 256;

// Some columns of X, in whole SIMD vectors, and the vectors from `first` on.
class Panel {
 public:
  Panel(const RowKernels& problem, Index start, Index width, Index first)
      : problem_(problem), start_(start), width_(width), first_(first) {}

  // Adds to `sums`, which has a SIMD vector for each row and each of the tile's vectors.
  void add_products(double* sums) {
    for (Index i = 0; i < problem_.height; i += kTileRows) {
      add_to_weights(i);
    }
    for (Index v = 0; v < std::min(kTileVectors, problem_.count - first_); ++v) {
      const double* squares = problem_.squares + ((first_ + v) * problem_.width) + start_;
      for (Index j = 0; j < width_; ++j) {
        weights_[v][j] *= squares[j];
      }
    }
    for (Index i = 0; i < problem_.height; i += kTileRows) {
      add_to_scores(i, sums + (i * kTileVectors * kLanes));
    }
  }

 private:
  // Past the last row, that one again.
  [[nodiscard]] std::array<const double*, kTileRows> rows_from(Index top) const {
    std::array<const double*, kTileRows> rows{};
    for (Index i = 0; i < kTileRows; ++i) {
      const Index row = std::min(top + i, problem_.height - 1);
      rows[i] = problem_.rows + (row * (problem_.width + 1)) + start_;
    }
    return rows;
  }

  void add_to_weights(Index top) {
    const auto rows = rows_from(top);
    std::array<std::array<Vec, kTileRows>, kTileVectors> factors;
    for (Index v = 0; v < kTileVectors; ++v) {
      for (Index i = 0; i < kTileRows; ++i) {
        const bool exists = first_ + v < problem_.count && top + i < problem_.height;
        const Index place = ((first_ + v) * problem_.height) + top + i;
        factors[v][i] = splat(exists ? problem_.vectors[place] : 0);
      }
    }
    const Index width = width_;
    for (Index j = 0; j < width; j += kLanes) {
      std::array<Vec, kTileRows> values;
      for (Index i = 0; i < kTileRows; ++i) {
        values[i] = load(rows[i] + j);
      }
      for (Index v = 0; v < kTileVectors; ++v) {
        Vec total = load(&weights_[v][j]);
        for (Index i = 0; i < kTileRows; ++i) {
          total += factors[v][i] * values[i];
        }
        store(&weights_[v][j], total);
      }
    }
  }

  void add_to_scores(Index top, double* sums) const {
    const auto rows = rows_from(top);
    std::array<Vec, kTileRows * kTileVectors> totals;
    for (Index k = 0; k < kTileRows * kTileVectors; ++k) {
      totals[k] = load(sums + (k * kLanes));
    }
    for (Index j = 0; j < width_; j += kLanes) {
      for (Index i = 0; i < kTileRows; ++i) {
        const Vec value = load(rows[i] + j);
        for (Index v = 0; v < kTileVectors; ++v) {
          totals[(i * kTileVectors) + v] += value * load(&weights_[v][j]);
        }
      }
    }
    for (Index k = 0; k < kTileRows * kTileVectors; ++k) {
      store(sums + (k * kLanes), totals[k]);
    }
  }

  alignas(64) std::array<std::array<double, kPanelWidth>, kTileVectors> weights_{};
  const RowKernels& problem_;
  Index start_;
  Index width_;
  Index first_;
};

// Adds what one column gives to the product with vector v.
inline void add_column(const RowKernels& problem, Index column, Index v, double* product) {
  const double* values = problem.rows + column;
  double weight = 0;
  for (Index i = 0; i < problem.height; ++i) {
    weight += values[i * (problem.width + 1)] * problem.vectors[(v * problem.height) + i];
  }
  weight *= problem.squares[(v * problem.width) + column];
  for (Index i = 0; i < problem.height; ++i) {
    product[i] += values[i * (problem.width + 1)] * weight;
  }
}

inline void multiply_row_kernels(const RowKernels& problem, double* products) {
  const Index vectorised = problem.width / kLanes * kLanes;
  const Index per_tile = (problem.height + kTileRows) * kTileVectors * kLanes;
  Doubles sums(((problem.count / kTileVectors) + 1) * per_tile);
  for (Index start = 0; start < vectorised; start += kPanelWidth) {
    for (Index first = 0; first < problem.count; first += kTileVectors) {
      Panel(problem, start, std::min(kPanelWidth, vectorised - start), first)
          .add_products(&sums[first / kTileVectors * per_tile]);
    }
  }
  for (Index v = 0; v < problem.count; ++v) {
    double* product = products + (v * problem.height);
    const double* own = &sums[(v / kTileVectors * per_tile) + (v % kTileVectors * kLanes)];
    for (Index i = 0; i < problem.height; ++i) {
      product[i] = sum(load(own + (i * kTileVectors * kLanes)));
    }
    for (Index column = vectorised; column < problem.width; ++column) {
      add_column(problem, column, v, product);
    }
  }
}

PYFASTSUB_END_KERNELS
