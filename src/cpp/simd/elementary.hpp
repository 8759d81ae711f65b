// Logarithm and exponential of a vector, to about 1e-14, for a kernel to include after vector.hpp.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

using Bits [[gnu::vector_size(sizeof(Vec))]] = std::uint64_t;

constexpr int kMantissaBits = 52;
constexpr int kExponentBias = 1023;
// Adding this rounds a small number to an integer, which then stands in the low bits.
constexpr double kRounder = 0x1.8p52;

inline Vec min(Vec a, Vec b) { return a < b ? a : b; }
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec abs(Vec value) {
  return reinterpret_cast<Vec>(reinterpret_cast<Bits>(value) & INT64_MAX);
}

inline double largest(Vec value) {
  double most = value[0];
  for (int lane = 1; lane < kLanes; ++lane) {
    most = value[lane] <= most ? most : value[lane];
  }
  return most;
}

// Takes the even and the odd powers apart, which halves the chain of dependent operations.
template <std::size_t kCount>
inline Vec polynomial(Vec value, const std::array<double, kCount>& coefficients) {
  static_assert(kCount % 2 == 0);
  const Vec square = value * value;
  Vec even = splat(coefficients[kCount - 2]);
  Vec odd = splat(coefficients[kCount - 1]);
#pragma GCC unroll 8
  for (std::size_t power = kCount - 2; power > 0; power -= 2) {
    even = (even * square) + coefficients[power - 2];
    odd = (odd * square) + coefficients[power - 1];
  }
  return even + (odd * value);
}

// For positive, normal values.
inline Vec log(Vec value) {
  // value = 2^power * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
  const Bits biased_power = reinterpret_cast<Bits>(value * std::numbers::sqrt2) >> kMantissaBits;
  const auto mantissa = reinterpret_cast<Vec>(reinterpret_cast<Bits>(value) -
                                              ((biased_power - kExponentBias) << kMantissaBits));
  const Vec power = reinterpret_cast<Vec>(biased_power + std::bit_cast<std::uint64_t>(kRounder)) -
                    (kRounder + kExponentBias);
  // log(mantissa) = 2 atanh(ratio).
  const Vec ratio = (mantissa - 1) / (mantissa + 1);
  static constexpr std::array kSeries{2.0,      2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,
                                      2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19};
  const Vec series = polynomial(ratio * ratio, kSeries);
  return (power * std::numbers::ln2) + (series * ratio);
}

// For values between -700 and 700.
inline Vec exp(Vec value) {
  const Vec rounded = (value * std::numbers::log2e) + kRounder;
  const Vec rest = value - ((rounded - kRounder) * std::numbers::ln2);
  static constexpr std::array kSeries{1.0,         1.0,          1.0 / 2,       1.0 / 6,
                                      1.0 / 24,    1.0 / 120,    1.0 / 720,     1.0 / 5040,
                                      1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800};
  const Vec series = polynomial(rest, kSeries);
  return reinterpret_cast<Vec>(reinterpret_cast<Bits>(series) +
                               (reinterpret_cast<Bits>(rounded) << kMantissaBits));
}

PYFASTSUB_END_KERNELS
