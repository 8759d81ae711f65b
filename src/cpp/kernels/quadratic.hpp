// A least-squares fit held as cross-products, and the scan of its one- and two-column extensions.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "base/assert.hpp"
#include "base/matrix.hpp"
#include "reduction/reduction.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

// out[i][j] is the inner product of columns i and j of `rows`, for i < n_out. With `upper`, entries
// well to the left of the diagonal are not written.
inline void cross_products(const Matrix<double>& rows, int n_out, bool upper, Matrix<double>& out,
                           Worker& worker) {
  constexpr int kHeight = 4;
  constexpr int kWidth = 2 * kLanes;
  out.reshape((n_out + kHeight - 1) / kHeight * kHeight, rows.columns());
  for (int left = 0; left < rows.stride(); left += kWidth) {
    worker.spend(0.1 * kWidth * n_out * rows.rows());
    worker.poll();
    for (int top = 0; top < (upper ? std::min(n_out, left + kWidth) : n_out); top += kHeight) {
      std::array<std::array<Vec, 2>, kHeight> tile{};
      for (int row = 0; row < rows.rows(); ++row) {
        for (int line = 0; line < kHeight; ++line) {
          tile[line][0] += rows[row][top + line] * load(rows[row] + left);
          tile[line][1] += rows[row][top + line] * load(rows[row] + left + kLanes);
        }
      }
      for (int line = 0; line < kHeight; ++line) {
        store(out[top + line] + left, tile[line][0]);
        store(out[top + line] + left + kLanes, tile[line][1]);
      }
    }
  }
}

// The start of the vector that holds this entry.
constexpr int vector_start(int entry) { return entry / kLanes * kLanes; }

// target = source - multiple * pivot, over whole vectors that cover [first, end).
inline void subtract_multiple(double* target, const double* source, double multiple,
                              const double* pivot, int first, int end) {
  for (int entry = vector_start(first); entry < end; entry += kLanes) {
    store(target + entry, load(source + entry) - (multiple * load(pivot + entry)));
  }
}

// The function rss - 2 linear'x + x' matrix x. With the free columns' cross-products given the
// fixed ones, its minimum over a subset is that subset's RSS. Padding holds zeros, but ones in
// `diagonal`.
class Quadratic {
 public:
  double* diagonal() { return vectors_[0]; }
  double* linear() { return vectors_[1]; }
  const double* diagonal() const { return vectors_[0]; }
  const double* linear() const { return vectors_[1]; }

  // The columns of `rows`, and their inner products with `response`.
  void assign(const Matrix<double>& rows, const double* response, int n_out, bool upper,
              Worker& worker) {
    count = rows.columns();
    cross_products(rows, n_out, upper, matrix, worker);
    vectors_.reset(2, count);
    for (int row = 0; row < rows.rows(); ++row) {
      subtract_multiple(linear(), linear(), -response[row], rows[row], 0, count);
      for (int entry = 0; entry < count; entry += kLanes) {
        const Vec value = load(rows[row] + entry);
        store(diagonal() + entry, load(diagonal() + entry) + (value * value));
      }
    }
    std::fill(diagonal() + count, diagonal() + vectors_.stride(), 1.0);
  }

  // The fit of y on the free columns, with the diagonal lowered by the reduction's shifts. Every
  // RSS computed from it is then a lower bound, as long as all pivots are positive.
  void assign_shifted(const Reduced& reduced, int n_out, bool upper, Worker& worker) {
    PYFASTSUB_ASSERT(reduced.shifts.size() == reduced.n_free() + 1);
    assign(reduced.rows, reduced.response.data(), n_out, upper, worker);
    rss = 1 - reduced.shifts.back();
    for (int column = 0; column < count; ++column) {
      diagonal()[column] -= reduced.shifts[column];
    }
  }

  void reshape(int n_rows, int n_columns) {
    count = n_columns;
    matrix.reshape(n_rows, n_columns);
    vectors_.reshape(2, n_columns);
  }

  // Minimises `from` over one variable, given that variable's row, diagonal entry and linear
  // entry. Writes entries [first, count) of the two vectors, and returns the fall in the minimum.
  double eliminate_vectors(const Quadratic& from, const double* row, double pivot, double inner,
                           int first) {
    const double reciprocal = 1 / pivot;
    subtract_multiple(linear(), from.linear(), inner * reciprocal, row, first, count);
    for (int entry = vector_start(first); entry < count; entry += kLanes) {
      const Vec overlap = load(row + entry);
      store(diagonal() + entry, load(from.diagonal() + entry) - (overlap * reciprocal * overlap));
    }
    return inner * inner * reciprocal;
  }

  Matrix<double> matrix;  // its own diagonal is not used
  double rss = 0;
  int count = 0;

 private:
  Matrix<double> vectors_;
};

// Whether adding this column might bring the RSS to the limit. No division is needed.
inline bool single_may_reach(const Quadratic& fit, int column, double limit) {
  const double slack = fit.rss - limit;
  return slack <= 0 ||
         slack * fit.diagonal()[column] <= fit.linear()[column] * fit.linear()[column];
}

// Calls found(second) for each later column that, together with `first`, might reach the limit.
template <class Found>
inline void scan_pairs(const Quadratic& fit, int first, double limit, Found found) {
  const double* row = fit.matrix[first];
  const double* linear = fit.linear();
  const double* diagonal = fit.diagonal();
  const int count = fit.count;
  const double reciprocal = 1 / diagonal[first];
  const double coefficient = linear[first] * reciprocal;
  const double gap = fit.rss - limit - (coefficient * linear[first]);
  const double slack = diagonal[first] > 0 && gap > 0 ? gap : 0;  // zero lets every pair through

  constexpr unsigned kAllLanes = (1U << kLanes) - 1;
  unsigned later = (kAllLanes << ((first + 1) % kLanes)) & kAllLanes;
  for (int start = vector_start(first + 1); start < count; start += kLanes, later = kAllLanes) {
    const Vec overlap = load(row + start);
    const Vec inner = load(linear + start) - (coefficient * overlap);
    const Vec square = load(diagonal + start) - (overlap * reciprocal * overlap);
    for (unsigned passed = later & ~lanes_below(inner * inner, slack * square); passed != 0;
         passed &= passed - 1) [[unlikely]] {
      if (const int second = start + std::countr_zero(passed); second < count) {
        found(second);
      }
    }
  }
}

PYFASTSUB_END_KERNELS
