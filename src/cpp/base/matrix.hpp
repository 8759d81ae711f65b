// Storage that vector kernels can read in whole vectors.
#pragma once

#include <algorithm>
#include <cstddef>

#include "base/aligned.hpp"
#include "base/assert.hpp"

namespace pyfastsub {

// Row-major. Each row is aligned, and padded to a whole number of the widest vectors.
template <class T>
class Matrix {
 public:
  static constexpr int kPadding = 16;

  Matrix() = default;
  Matrix(int rows, int columns) { reset(rows, columns); }

  // Gives the matrix this shape and fills it with zeros.
  void reset(int rows, int columns) {
    reshape(rows, columns);
    std::fill_n(data_.data(), rows * stride_, T{});
  }

  // Gives the matrix this shape and arbitrary contents. Memory is kept where it suffices.
  void reshape(int rows, int columns) {
    rows_ = rows;
    columns_ = columns;
    stride_ = (columns + kPadding - 1) / kPadding * kPadding;
    if (rows * stride_ > data_.size()) {
      data_ = AlignedVector<T>(rows * stride_);
    }
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  std::ptrdiff_t stride() const { return stride_; }
  T* operator[](int row) { return data_.data() + start_of(row); }
  const T* operator[](int row) const { return data_.data() + start_of(row); }

 private:
  std::ptrdiff_t start_of(int row) const {
    PYFASTSUB_ASSERT(0 <= row && row <= rows_);
    return row * stride_;
  }

  AlignedVector<T> data_;
  std::ptrdiff_t stride_ = 0;
  int rows_ = 0;
  int columns_ = 0;
};

}  // namespace pyfastsub
