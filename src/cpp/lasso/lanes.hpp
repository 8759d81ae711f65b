// Lets one source work on a double, or on a vector that holds a separate fit in each lane. Part of
// the kernel in path.hpp.
#pragma once

#include <cstring>
#include <type_traits>

#include "simd/arrays.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

template <typename T>
constexpr Index kFits = std::is_same_v<T, double> ? 1 : kLanes;

// Entry i of an array of T that is held as doubles.
template <typename T>
T get(const double* array, Index i) {
  T value;
  std::memcpy(&value, array + (i * kFits<T>), sizeof value);
  return value;
}

template <typename T>
void put(double* array, Index i, T value) {
  std::memcpy(array + (i * kFits<T>), &value, sizeof value);
}

template <typename T>
T magnitude(T value) {
  return value < 0 ? -value : value;
}

template <typename T>
bool any_positive(T value) {
  if constexpr (kFits<T> == 1) {
    return value > 0;
  } else {
    return lanes_below(T{}, value) != 0;
  }
}

PYFASTSUB_END_KERNELS
