// The data of a regression: any matrix with the cross-products of [X y]. Every column has unit
// norm, y too, so an RSS is a share of the total sum of squares.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/aligned.hpp"

namespace pyfastsub {

using Columns = std::vector<int>;

struct Root {
  // `values` are row-major, with y last, and must outlive this. `freedom` is the number of
  // observations, less one for an intercept.
  Root(std::span<const double> values, int n_rows, double freedom);

  const double* row(int index) const { return &values[index * (response + std::size_t{1})]; }
  // Padded with zeros to whole blocks.
  void copy_column(int index, AlignedVector<double>& out) const;

  std::span<const double> values;
  int n_rows;
  double freedom;
  int response;   // the position of y, which is also the number of other columns
  int dimension;  // a model of this rank fits any y
  AlignedVector<double> y;
  std::vector<int> height;  // per column: the rows below this are zero

 private:
  std::vector<AlignedVector<double>>
      columns_;  // a copy that is quicker to read, unless it is large
};

}  // namespace pyfastsub
