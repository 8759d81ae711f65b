// The loops of householder.hpp, compiled once per instruction set. Sums run in an order that does
// not depend on the vector width, and the build forbids fused multiply-adds here, so every copy
// gives the same bits.
#pragma once

#include <array>
#include <span>

#include "base/aligned.hpp"
#include "linear/householder.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

inline double block_dot(const double* left, const double* right, int first, int end) {
  std::array<Vec, kBlock / kLanes> partial{};
  for (int start = first; start < end; start += kBlock) {
    for (int k = 0; k < partial.size(); ++k) {
      partial[k] += load(left + start + (k * kLanes)) * load(right + start + (k * kLanes));
    }
  }
  return folded_sum(partial);
}

inline void reflect(std::span<const Reflector> reflectors, std::span<double* const> vectors) {
  for (const Reflector& reflector : reflectors) {
    const double* normal = reflector.normal.data();
    const int first = reflector.first / kBlock * kBlock;
    const int end = reflector.end;
    for (double* vector : reflector.strength == 0 ? vectors.first(0) : vectors) {
      const double multiple = reflector.strength * block_dot(normal, vector, first, end);
      for (int start = first; start < end; start += kLanes) {
        store(vector + start, load(vector + start) - (multiple * load(normal + start)));
      }
    }
  }
}

inline void back_substitute(std::span<const AlignedVector<double>> columns, double* values) {
  for (int position = static_cast<int>(columns.size()) - 1; position >= 0; --position) {
    const double* column = columns[position].data();
    const double value = values[position] / column[position];
    const int whole = position / kLanes * kLanes;
    for (int row = position - 1; row >= whole; --row) {
      values[row] -= value * column[row];
    }
    for (int start = whole - kLanes; start >= 0; start -= kLanes) {
      store(values + start, load(values + start) - (value * load(column + start)));
    }
    values[position] = value;
  }
}

inline Householder householder() { return {reflect, back_substitute}; }

PYFASTSUB_END_KERNELS
