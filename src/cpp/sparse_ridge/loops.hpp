// The vector loops of the sparse ridge search. Every run is padded as a row of a Matrix is.
#pragma once

#include <span>

#include "base/matrix.hpp"

namespace pyfastsub {

struct RidgeLoops {
  static RidgeLoops active();

  // The most by which `dot` and `dots` can be off, for runs of unit norm that were rounded to
  // single precision.
  static double dot_error(int length);

  float (*dot)(const float* left, const float* right, int length);
  // products[i] = dot(vectors[i], with), for each i of `which`.
  void (*dots)(const Matrix<float>& vectors, std::span<const int> which, const float* with,
               float* products);
  void (*add)(float* target, float multiple, const float* source, int length);
  // factor[row] = (products - the sum of weights[i] * factor[i] over the rows above) * scale.
  void (*eliminate)(Matrix<double>& factor, int row, const float* products, const double* weights,
                    double scale);
  // Takes from `squares` the square of each entry of `row`, and from `inners` a multiple of it.
  void (*deflate)(const double* row, double multiple, double* squares, double* inners, int length);
};

}  // namespace pyfastsub
