#include "rows/rows.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <span>
#include <vector>

#include "rows/kernels.hpp"
#include "simd/target.hpp"

PYFASTSUB_EXPORT(normalise)
PYFASTSUB_EXPORT(add_scaled)
PYFASTSUB_EXPORT(householder_triangle)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

bool normalise_rows(double* rows, Index height, Index width, const double* shares,
                    double total_weight, bool centred, Moments<double> moments) {
  PYFASTSUB_DISPATCH(normalise)(rows, height, width, shares, centred, moments);
  const std::span norms(moments.norm, width);
  for (double& norm : norms) {
    norm *= std::sqrt(total_weight);
  }
  return std::ranges::all_of(norms, [](double norm) { return std::isfinite(norm); });
}

void pool_moments(std::span<const Moments<const double>> parts, std::span<const double> weights,
                  Index width, Moments<double> pooled, double* ratios, double* shifts) {
  const Index count = std::ssize(parts);
  const double total_weight = std::reduce(weights.begin(), weights.end());
  const auto& heaviest = parts[std::ranges::max_element(weights) - weights.begin()];
  for (Index j = 0; j < width; ++j) {
    const double origin = heaviest.origin[j];
    double offset = 0;
    for (Index i = 0; i < count; ++i) {
      double& shift = shifts[(i * width) + j];
      shift = (parts[i].origin[j] - origin) + parts[i].offset[j];
      offset += weights[i] / total_weight * shift;
    }
    double largest = 0;
    for (Index i = 0; i < count; ++i) {
      double& shift = shifts[(i * width) + j];
      shift = (shift - offset) * std::sqrt(weights[i]);
      largest = std::max({largest, std::fabs(shift), parts[i].norm[j]});
    }
    const double shrink = largest > 0 ? 1 / largest : 0;
    double squares = 0;
    for (Index i = 0; i < count; ++i) {
      const double shift = shifts[(i * width) + j] * shrink;
      const double norm = parts[i].norm[j] * shrink;
      squares += (shift * shift) + (norm * norm);
    }
    pooled.origin[j] = origin;
    pooled.offset[j] = offset;
    pooled.norm[j] = largest * std::sqrt(squares);
    const double to_unit = largest > 0 ? 1 / pooled.norm[j] : 0;
    for (Index i = 0; i < count; ++i) {
      shifts[(i * width) + j] *= to_unit;
      ratios[(i * width) + j] = parts[i].norm[j] * to_unit;
    }
  }
}

void held_out_rows(Moments<const double> train, Moments<const double> test, double test_weight,
                   const double* test_root, Index height, Index width, double* rows) {
  const double to_mean = 1 / std::sqrt(test_weight);
  std::vector<double> ratio(width);
  for (Index j = 0; j < width; ++j) {
    const double inverse_norm = train.norm[j] > 0 ? 1 / train.norm[j] : 0;
    const double to_unit = j == width - 1 ? 1 : inverse_norm;
    const double gap = (test.origin[j] - train.origin[j]) + (test.offset[j] - train.offset[j]);
    ratio[j] = test.norm[j] * to_mean * to_unit;
    rows[(height * width) + j] = gap * to_unit;
  }
  scale_columns(test_root, ratio.data(), height, width, rows);
}

double unscale(Moments<const double> moments, std::span<double> coef) {
  const Index y = std::ssize(coef);
  double origin = 0;
  double offset = 0;
  for (Index j = 0; j < y; ++j) {
    if (coef[j] != 0) {
      coef[j] = moments.norm[j] > 0 ? coef[j] * moments.norm[y] / moments.norm[j] : 0;
      origin += coef[j] * moments.origin[j];
      offset += coef[j] * moments.offset[j];
    }
  }
  return (moments.origin[y] - origin) + (moments.offset[y] - offset);
}

void scale_columns(const double* rows, const double* ratio, Index height, Index width,
                   double* target) {
  for (Index i = 0; i < height; ++i) {
    for (Index j = 0; j < width; ++j) {
      target[(i * width) + j] = rows[(i * width) + j] * ratio[j];
    }
  }
}

void add_scaled_gram(const double* gram, const double* ratio, Index width, double* total) {
  PYFASTSUB_DISPATCH(add_scaled)(gram, ratio, width, total);
}

void triangulate(const double* rows, Index height, Index width, double* triangle) {
  PYFASTSUB_DISPATCH(householder_triangle)(rows, height, width, triangle);
}

}  // namespace pyfastsub
#endif
