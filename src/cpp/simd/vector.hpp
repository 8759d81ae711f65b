// The vector of doubles that kernels are written in.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>

#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

constexpr int kLanes = PYFASTSUB_LANES;
using Vec [[gnu::vector_size(kLanes * sizeof(double))]] = double;

[[maybe_unused]] inline Vec splat(double value) { return value - Vec{}; }

[[maybe_unused]] inline Vec load(const double* source) {
  Vec value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

[[maybe_unused]] inline void store(double* target, Vec value) {
  std::memcpy(target, &value, sizeof value);
}

[[maybe_unused]] inline double sum(Vec value) {
  double total = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    total += value[lane];
  }
  return total;
}

// The sum of every kApart-th lane from `lane` on, in the order of folding the vector in halves.
template <int kApart>
[[maybe_unused]] inline double folded(Vec value, int lane) {
  if constexpr (kApart == kLanes) {
    return value[lane];
  } else {
    return folded<2 * kApart>(value, lane) + folded<2 * kApart>(value, lane + kApart);
  }
}

// Adds entry i + half to entry i until one is left, so the vectors' width does not change the bits.
template <std::size_t kCount>
[[maybe_unused]] inline double folded_sum(std::array<Vec, kCount> partial) {
  for (int half = kCount / 2; half > 0; half /= 2) {
    for (int k = 0; k < half; ++k) {
      partial[k] += partial[k + half];
    }
  }
  return folded<1>(partial[0], 0);
}

// Bit i is set where a[i] < b[i]. Vector extensions have no portable way to say this.
[[maybe_unused]] inline unsigned lanes_below(Vec a, Vec b) {
#if PYFASTSUB_LANES == 8
  return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#elif PYFASTSUB_LANES == 4
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ));
#elif defined(__x86_64__)
  return _mm_movemask_pd(_mm_cmplt_pd(a, b));
#else
  const auto below = a < b;
  return (below[0] & 1) | (below[1] & 2);
#endif
}

PYFASTSUB_END_KERNELS
