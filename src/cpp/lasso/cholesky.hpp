// A Cholesky factor that gains and loses rows. Part of the kernel in path.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "base/assert.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

class Cholesky {
 public:
  Index size() const { return std::ssize(rows_); }

  void clear() {
    rows_.clear();
    inverse_diagonal_.clear();
  }

  // Grows by up to kLanes rows, towards the factor of a matrix of this order. Each lane of the
  // forward substitution works on one new row. `read(j, top, count, out)` gives part of column j of
  // the matrix, on or below the diagonal.
  template <typename Read>
  void grow(Index order, const Read& read) {
    const Index first = size();
    PYFASTSUB_ASSERT(first < order);
    const Index end = std::min(order, first + kLanes);
    Doubles lanes(end * kLanes);
    for (Index j = 0; j < end; ++j) {
      const Index top = std::max(first, j);
      read(j, top, end - top, &lanes[(j * kLanes) + top - first]);
    }
    Index j = 0;
    for (; j + kRowsAtOnce <= first; j += kRowsAtOnce) {
      substitute<kRowsAtOnce>(j, lanes.data());
    }
    for (; j < end; ++j) {
      if (j >= first) {
        adopt_row(&lanes[j - first]);
      }
      substitute<1>(j, lanes.data());
    }
  }

  // Rotates the removed column into each later one.
  void remove(Index place) {
    PYFASTSUB_ASSERT(0 <= place && place < size());
    rows_.erase(rows_.begin() + place);
    inverse_diagonal_.erase(inverse_diagonal_.begin() + place);
    Doubles carried(size());
    for (Index i = place; i < size(); ++i) {
      carried[i] = rows_[i][place];
    }
    for (Index j = place; j < size(); ++j) {
      const double old_diagonal = 1 / inverse_diagonal_[j];
      inverse_diagonal_[j] =
          1 / std::sqrt((old_diagonal * old_diagonal) + (carried[j] * carried[j]));
      const double cosine = old_diagonal * inverse_diagonal_[j];
      const double sine = carried[j] * inverse_diagonal_[j];
      rows_[j][j] = 0;
      for (Index i = j + 1; i < size(); ++i) {
        const double entry = rows_[i][j + 1];
        rows_[i][j] = (cosine * entry) + (sine * carried[i]);
        carried[i] = (cosine * carried[i]) - (sine * entry);
      }
    }
  }

  void solve(Doubles& values) const {
    values.resize(padded(size()));
    forward(values.data());
    backward(values.data());
  }

 private:
  static constexpr int kRowsAtOnce = 8;

  // Forward substitution, in every lane, through the rows from `top`.
  template <int kCount>
  void substitute(Index top, double* lanes) const {
    std::array<Vec, kCount> rest{};
    std::array<const double*, kCount> rows{};
    for (int k = 0; k < kCount; ++k) {
      rest[k] = load(lanes + ((top + k) * kLanes));
      rows[k] = rows_[top + k].data();
    }
    for (Index j = 0; j < top; ++j) {
      for (int k = 0; k < kCount; ++k) {
        rest[k] -= rows[k][j] * load(lanes + (j * kLanes));
      }
    }
    for (int k = 0; k < kCount; ++k) {
      for (int j = 0; j < k; ++j) {
        rest[k] -= rows[k][top + j] * rest[j];
      }
      rest[k] *= inverse_diagonal_[top + k];
      store(lanes + ((top + k) * kLanes), rest[k]);
    }
  }

  // Takes a lane that is solved up to its diagonal entry as the next row.
  //
  // A dependent row gets a tiny pivot. A solve then points far along the dependency, and the line
  // search that follows stops where one of the dependent columns leaves.
  void adopt_row(const double* lane) {
    constexpr double kSmallestPivot = 1e-14;
    Doubles row(padded(size()));
    for (Index j = 0; j < size(); ++j) {
      row[j] = lane[j * kLanes];
    }
    const double diagonal = lane[size() * kLanes];
    const double pivot = diagonal - dot(row.data(), row.data(), std::ssize(row));
    inverse_diagonal_.push_back(1 / std::sqrt(std::max(pivot, kSmallestPivot * diagonal)));
    rows_.push_back(std::move(row));
  }

  // Both substitutions take a vector's worth of rows at a time: the part outside the diagonal block
  // is then independent work, and only the small block is a chain of dependent steps.
  void forward(double* values) const {
    for (Index start = 0; start < size(); start += kLanes) {
      const Index end = std::min(start + kLanes, size());
      for (Index i = start; i < end; ++i) {
        values[i] -= dot(rows_[i].data(), values, start);
      }
      for (Index j = start; j < end; ++j) {
        const double value = values[j] *= inverse_diagonal_[j];
        for (Index i = j + 1; i < end; ++i) {
          values[i] -= rows_[i][j] * value;
        }
      }
    }
  }

  void backward(double* values) const {
    for (Index start = padded(size()) - kLanes; start >= 0; start -= kLanes) {
      Accumulator earlier(values, start);
      Vec block = load(values + start);
      for (Index i = std::min(start + kLanes, size()) - 1; i >= start; --i) {
        const double value = values[i] = block[i - start] * inverse_diagonal_[i];
        if (i > start) {
          block -= value * load(&rows_[i][start]);
        }
        earlier.push(-value, rows_[i].data());
      }
    }
  }

  std::vector<Doubles> rows_;  // the entries before the diagonal, padded with zeros
  Doubles inverse_diagonal_;
};

PYFASTSUB_END_KERNELS
