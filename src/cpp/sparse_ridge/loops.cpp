#include "sparse_ridge/loops.hpp"

#include <array>
#include <span>

#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

constexpr int kGroup = 4;  // sums that are kept apart, so that their latencies overlap

inline float dot(const float* left, const float* right, int length) {
  std::array<Floats, kGroup> totals{};
  int start = 0;
  for (; start + (kGroup * kFloatLanes) <= length; start += kGroup * kFloatLanes) {
    for (int k = 0; k < kGroup; ++k) {
      totals[k] += load(left + start + (k * kFloatLanes)) * load(right + start + (k * kFloatLanes));
    }
  }
  for (; start < length; start += kFloatLanes) {
    totals[0] += load(left + start) * load(right + start);
  }
  return sum((totals[0] + totals[1]) + (totals[2] + totals[3]));
}

inline void dots(const Matrix<float>& vectors, std::span<const int> which, const float* with,
                 float* products) {
  for (const int index : which) {
    products[index] = dot(vectors[index], with, vectors.columns());
  }
}

inline void add(float* target, float multiple, const float* source, int length) {
  for (int start = 0; start < length; start += kFloatLanes) {
    store(target + start, load(target + start) + (multiple * load(source + start)));
  }
}

inline void eliminate(Matrix<double>& factor, int row, const float* products, const double* weights,
                      double scale) {
  constexpr int kVectors = Matrix<double>::kPadding / kLanes;
  for (int start = 0; start < factor.columns(); start += kVectors * kLanes) {
    std::array<Vec, kVectors> totals;
    for (int k = 0; k < kVectors; ++k) {
      for (int lane = 0; lane < kLanes; ++lane) {
        totals[k][lane] = products[start + (k * kLanes) + lane];
      }
    }
    for (int above = 0; above < row; ++above) {
      for (int k = 0; k < kVectors; ++k) {
        totals[k] -= weights[above] * load(factor[above] + start + (k * kLanes));
      }
    }
    for (int k = 0; k < kVectors; ++k) {
      store(factor[row] + start + (k * kLanes), totals[k] * scale);
    }
  }
}

inline void deflate(const double* row, double multiple, double* squares, double* inners,
                    int length) {
  for (int start = 0; start < length; start += kLanes) {
    const Vec entry = load(row + start);
    store(squares + start, load(squares + start) - (entry * entry));
    store(inners + start, load(inners + start) - (entry * multiple));
  }
}

inline RidgeLoops ridge_loops() { return {dot, dots, add, eliminate, deflate}; }

PYFASTSUB_END_KERNELS

PYFASTSUB_EXPORT(ridge_loops)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

RidgeLoops RidgeLoops::active() { return PYFASTSUB_DISPATCH(ridge_loops)(); }

// Under the narrowest vectors, a product passes through one addition for every sixteen entries.
double RidgeLoops::dot_error(int length) { return 0x1p-24 * ((length / 16.0) + 14); }

}  // namespace pyfastsub
#endif
