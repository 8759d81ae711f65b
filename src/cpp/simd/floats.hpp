// Single-precision vectors, for a kernel to include after vector.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

constexpr int kFloatLanes = 2 * kLanes;
using Floats [[gnu::vector_size(sizeof(Vec))]] = float;
using FloatBits [[gnu::vector_size(sizeof(Vec))]] = std::int32_t;

inline Floats splat(float value) { return value - Floats{}; }

inline Floats load(const float* source) {
  Floats value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

inline void store(float* target, Floats value) { std::memcpy(target, &value, sizeof value); }

// Stores kLanes values.
inline void store_narrowed(float* target, Vec value) {
  using Half [[gnu::vector_size(sizeof(Vec) / 2)]] = float;
  const Half narrow = __builtin_convertvector(value, Half);
  std::memcpy(target, &narrow, sizeof narrow);
}

using Quad [[gnu::vector_size(4 * sizeof(float))]] = float;

inline Quad quad(Floats value, int first) {
  return Quad{value[first], value[first + 1], value[first + 2], value[first + 3]};
}

inline float sum(Floats value) {
  Quad total = quad(value, 0);
  for (int first = 4; first < kFloatLanes; first += 4) {
    total += quad(value, first);
  }
  return (total[0] + total[2]) + (total[1] + total[3]);
}

inline Floats min(Floats a, Floats b) { return a < b ? a : b; }
inline Floats max(Floats a, Floats b) { return a > b ? a : b; }

inline float least(Floats value) {
  Quad lowest = quad(value, 0);
  for (int first = 4; first < kFloatLanes; first += 4) {
    lowest = quad(value, first) < lowest ? quad(value, first) : lowest;
  }
  return std::min({lowest[0], lowest[1], lowest[2], lowest[3]});
}

// Bit i is set where a[i] < b[i].
inline unsigned lanes_below(Floats a, Floats b) {
#if PYFASTSUB_LANES == 8
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif PYFASTSUB_LANES == 4
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ));
#elif defined(__x86_64__)
  return _mm_movemask_ps(_mm_cmplt_ps(a, b));
#else
  const auto below = a < b;
  return (below[0] & 1) | (below[1] & 2) | (below[2] & 4) | (below[3] & 8);
#endif
}

inline Floats abs(Floats value) {
  return reinterpret_cast<Floats>(reinterpret_cast<FloatBits>(value) & INT32_MAX);
}

inline Floats sqrt(Floats value) {
  for (int lane = 0; lane < kFloatLanes; ++lane) {
    value[lane] = std::sqrt(value[lane]);
  }
  return value;
}

// The values, with zeros from lane `count` on.
inline Floats first_lanes(Floats value, int count) {
  FloatBits lane;
  for (int index = 0; index < kFloatLanes; ++index) {
    lane[index] = index;
  }
  return lane < count ? value : Floats{};
}

PYFASTSUB_END_KERNELS
