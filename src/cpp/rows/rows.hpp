// The steps of making and merging summaries that NumPy is slow at. Matrices are row-major.
#pragma once

#include <cstddef>
#include <span>

namespace pyfastsub {

using Index = std::ptrdiff_t;

// The mean of each column, as origin + offset, and its norm about that mean: a 3-by-width matrix.
template <typename Number>
struct Moments {
  Moments(Number* matrix, Index width)
      : origin(matrix), offset(matrix + width), norm(matrix + (2 * width)) {}
  Number* origin;
  Number* offset;
  Number* norm;
};

// Overwrites `rows` with their weighted, centred, unit-norm form. A constant column becomes exactly
// zero. `shares` are the weights over their sum `total_weight`. False if a value is not finite.
bool normalise_rows(double* rows, Index height, Index width, const double* shares,
                    double total_weight, bool centred, Moments<double> moments);

// The moments of the union of several parts. On the union's unit-norm scale, the columns of part i
// have the norms in row i of `ratios`, and row i of `shifts` accounts for its distance to the mean.
void pool_moments(std::span<const Moments<const double>> parts, std::span<const double> weights,
                  Index width, Moments<double> pooled, double* ratios, double* shifts);

// The rows whose products with coefficients on the unit-norm scale of `train` are the errors on
// `test`, over the root of its weight: its own root, and then one row for the gap between the
// means. The last column, y, stays on the data's scale.
void held_out_rows(Moments<const double> train, Moments<const double> test, double test_weight,
                   const double* test_root, Index height, Index width, double* rows);

// Turns one model's coefficients on the unit-norm scale into those on the data's, in place, and
// returns its intercept.
double unscale(Moments<const double> moments, std::span<double> coef);

// target = rows * diag(ratio)
void scale_columns(const double* rows, const double* ratio, Index height, Index width,
                   double* target);

// Adds diag(ratio) * gram * diag(ratio) to `total`.
void add_scaled_gram(const double* gram, const double* ratio, Index width, double* total);

// The width-by-width triangle of a Householder QR. Faster than LAPACK for a few dozen columns.
void triangulate(const double* rows, Index height, Index width, double* triangle);

}  // namespace pyfastsub
