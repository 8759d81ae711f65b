// Sixteen floats, in as many vectors as that takes. For a kernel to include after floats.hpp.
#pragma once

#include <array>

#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// Library code is compiled for the baseline, and would otherwise align this for that.
struct alignas(64) Sixteen {
  static constexpr int kParts = 16 / kFloatLanes;

  float operator[](int lane) const { return parts[lane / kFloatLanes][lane % kFloatLanes]; }

  Floats parts[kParts];  // NOLINT(modernize-avoid-c-arrays)
};

// The same, for constants.
using Lanes = std::array<float, 16>;

template <class Part>
[[gnu::always_inline]] inline Sixteen from_parts(Part part) {
  Sixteen result;
  for (int index = 0; index < Sixteen::kParts; ++index) {
    result.parts[index] = part(index);
  }
  return result;
}

inline Sixteen load(const Lanes& lanes) {
  return from_parts([&](int i) { return load(lanes.data() + (i * kFloatLanes)); });
}
inline Sixteen repeat(float value) {
  return from_parts([&](int /*i*/) { return splat(value); });
}

// 1 in this lane, and 0 in the others.
inline Sixteen only(int lane) {
  static constexpr std::array<float, 31> kSpike{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  return from_parts([&](int i) { return load(kSpike.data() + 15 - lane + (i * kFloatLanes)); });
}

inline Sixteen operator+(const Sixteen& a, const Sixteen& b) {
  return from_parts([&](int i) { return a.parts[i] + b.parts[i]; });
}
inline Sixteen operator-(const Sixteen& a, const Sixteen& b) {
  return from_parts([&](int i) { return a.parts[i] - b.parts[i]; });
}
inline Sixteen operator*(const Sixteen& a, const Sixteen& b) {
  return from_parts([&](int i) { return a.parts[i] * b.parts[i]; });
}
inline Sixteen operator/(const Sixteen& a, const Sixteen& b) {
  return from_parts([&](int i) { return a.parts[i] / b.parts[i]; });
}
inline Sixteen operator*(float a, const Sixteen& b) { return repeat(a) * b; }
inline void operator+=(Sixteen& a, const Sixteen& b) { a = a + b; }
inline void operator-=(Sixteen& a, const Sixteen& b) { a = a - b; }

inline Sixteen min(const Sixteen& a, const Sixteen& b) {
  return from_parts([&](int i) { return min(a.parts[i], b.parts[i]); });
}

inline float sum(const Sixteen& value) {
  Floats total = value.parts[0];
  for (int i = 1; i < Sixteen::kParts; ++i) {
    total += value.parts[i];
  }
  return sum(total);
}

inline float least(const Sixteen& value) {
  Floats lowest = value.parts[0];
  for (int i = 1; i < Sixteen::kParts; ++i) {
    lowest = min(lowest, value.parts[i]);
  }
  return least(lowest);
}

// Bit i is set where a[i] < b[i].
inline unsigned lanes_below(const Sixteen& a, const Sixteen& b) {
  unsigned bits = 0;
  for (int i = 0; i < Sixteen::kParts; ++i) {
    bits |= lanes_below(a.parts[i], b.parts[i]) << (i * kFloatLanes);
  }
  return bits;
}

PYFASTSUB_END_KERNELS
