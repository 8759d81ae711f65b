// The vector loops of LeastSquares. Every run is aligned, and padded with zeros to whole blocks.
#pragma once

#include <span>

#include "base/aligned.hpp"

namespace pyfastsub {

// A sum is kept as this many partial sums, whatever the width of the vectors.
constexpr int kBlock = 8;

constexpr int whole_blocks(int count) { return (count + kBlock - 1) / kBlock * kBlock; }

// The map v -> v - strength * (normal'v) normal, where `normal` is zero outside [first, end).
struct Reflector {
  AlignedVector<double> normal;
  double strength = 0;
  int first = 0;
  int end = 0;
};

struct Householder {
  static Householder active();

  // Applies each reflector in turn to each of the vectors.
  void (*reflect)(std::span<const Reflector> reflectors, std::span<double* const> vectors);
  // Divides by the upper triangular matrix with these columns.
  void (*back_substitute)(std::span<const AlignedVector<double>> columns, double* values);
};

}  // namespace pyfastsub
