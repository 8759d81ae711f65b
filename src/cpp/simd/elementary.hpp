// Logarithm and exponential of a vector, to about 1e-15, for a kernel to include after vector.hpp.

using Bits [[gnu::vector_size(sizeof(Vec))]] = std::uint64_t;

constexpr int kMantissaBits = 52;
constexpr int kExponentBias = 1023;
// Adding this rounds a small number to an integer, which then stands in the low bits.
constexpr double kRounder = 0x1.8p52;

inline Vec min(Vec a, Vec b) { return a < b ? a : b; }
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }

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
  Vec series{};
#pragma GCC unroll 10
  for (int degree = 19; degree > 0; degree -= 2) {
    series = (series * (ratio * ratio)) + (2.0 / degree);
  }
  return (power * std::numbers::ln2) + (series * ratio);
}

// For values between -700 and 700.
inline Vec exp(Vec value) {
  const Vec rounded = (value * std::numbers::log2e) + kRounder;
  const Vec rest = value - ((rounded - kRounder) * std::numbers::ln2);
  Vec series{};
  double reciprocal_factorial = 1.0 / 479001600;
#pragma GCC unroll 13
  for (int degree = 12; degree >= 0; --degree) {
    series = (series * rest) + reciprocal_factorial;
    reciprocal_factorial *= degree;
  }
  return reinterpret_cast<Vec>(reinterpret_cast<Bits>(series) +
                               (reinterpret_cast<Bits>(rounded) << kMantissaBits));
}
