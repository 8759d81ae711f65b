// Storage that vector kernels can read in whole vectors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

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
    std::fill_n(data_.get(), rows * stride_, T{});
  }

  // Gives the matrix this shape and arbitrary contents. Memory is kept where it suffices.
  void reshape(int rows, int columns) {
    rows_ = rows;
    columns_ = columns;
    stride_ = (columns + kPadding - 1) / kPadding * kPadding;
    if (rows * stride_ > capacity_) {
      capacity_ = rows * stride_;
      data_.reset(static_cast<T*>(::operator new(capacity_ * sizeof(T), kAlignment)));
    }
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  std::ptrdiff_t stride() const { return stride_; }
  T* operator[](int row) { return data_.get() + (row * stride_); }
  const T* operator[](int row) const { return data_.get() + (row * stride_); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<T, Release> data_;
  std::ptrdiff_t capacity_ = 0;
  std::ptrdiff_t stride_ = 0;
  int rows_ = 0;
  int columns_ = 0;
};

}  // namespace pyfastsub
