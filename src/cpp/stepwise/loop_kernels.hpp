// The loops of loops.hpp, compiled once per instruction set. A lane holds a column and nothing is
// summed across lanes, so with fused multiply-adds forbidden every copy gives the same bits.
#pragma once

#include <array>
#include <bit>
#include <cstring>

#include "base/matrix.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "stepwise/loops.hpp"

PYFASTSUB_BEGIN_KERNELS

// Vectors taken together, so that their sums stay in registers and their latencies overlap.
constexpr int kGroup = Matrix<double>::kPadding / kLanes;
using Group = std::array<Vec, kGroup>;

inline void inner_products(const Matrix<double>& vectors, const double* with, double* products) {
  for (int start = 0; start < vectors.columns(); start += kGroup * kLanes) {
    Group totals{};
    for (int row = 0; row < vectors.rows(); ++row) {
      for (int k = 0; k < kGroup; ++k) {
        totals[k] += with[row] * load(vectors[row] + start + (k * kLanes));
      }
    }
    std::memcpy(products + start, totals.data(), sizeof totals);
  }
}

inline void deflate(Matrix<double>& vectors, const Deflation& step) {
  for (int start = 0; start < vectors.columns(); start += kGroup * kLanes) {
    Group multiples;
    Group squares{};
    Group inners{};
    std::memcpy(multiples.data(), step.multiples + start, sizeof multiples);
    for (int row = 0; row < vectors.rows(); ++row) {
      double* entries = vectors[row] + start;
      const double pivot = step.pivot[row];
      const double residual = step.residual[row];
      for (int k = 0; k < kGroup; ++k) {
        const Vec entry = load(entries + (k * kLanes)) - (pivot * multiples[k]);
        store(entries + (k * kLanes), entry);
        squares[k] += entry * entry;
        inners[k] += entry * residual;
      }
    }
    std::memcpy(step.squares + start, squares.data(), sizeof squares);
    std::memcpy(step.inners + start, inners.data(), sizeof inners);
  }
}

inline void subtract_multiple(double* target, double multiple, const double* source, int count) {
  for (int start = 0; start < count; start += kLanes) {
    store(target + start, load(target + start) - (multiple * load(source + start)));
  }
}

inline int next_replacement(const Vacancy& vacancy, double least_gain, int first) {
  unsigned wanted = ~0U << (first % kLanes);
  for (int start = first / kLanes * kLanes; start < vacancy.response;
       start += kLanes, wanted = ~0U) {
    const Vec overlap = load(vacancy.overlaps + start);
    const Vec freed = overlap * vacancy.precision;
    const Vec inner = load(vacancy.inners + start) + (freed * vacancy.lost());
    const Vec square = load(vacancy.squares + start) + (freed * overlap);
    const Vec gain = inner * inner * load(vacancy.outside + start);
    if (const unsigned passed = wanted & lanes_below(least_gain * square, gain)) {
      return start + std::countr_zero(passed);
    }
  }
  return vacancy.response;
}

inline Loops loops() { return {inner_products, deflate, subtract_multiple, next_replacement}; }

PYFASTSUB_END_KERNELS
