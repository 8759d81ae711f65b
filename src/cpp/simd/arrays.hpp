// Operations on runs of doubles, for a kernel to include. Needs <algorithm>, <array> and <cstddef>.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "base/aligned.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

using Index = std::ptrdiff_t;
using Indices = std::vector<Index>;
using Doubles = AlignedVector<double>;

// The length to which a run is padded with zeros so that no loop over it has a scalar tail.
[[maybe_unused]] constexpr Index padded(Index length) {
  return (length + kLanes - 1) / kLanes * kLanes;
}

[[maybe_unused]] inline double dot(const double* a, const double* b, Index length) {
  std::array<Vec, 4> partial{};
  Index i = 0;
  for (; i + (4 * kLanes) <= length; i += 4 * kLanes) {
    for (int k = 0; k < 4; ++k) {
      partial[k] += load(a + i + (k * kLanes)) * load(b + i + (k * kLanes));
    }
  }
  for (; i + kLanes <= length; i += kLanes) {
    partial[0] += load(a + i) * load(b + i);
  }
  double total = sum((partial[0] + partial[1]) + (partial[2] + partial[3]));
  for (; i < length; ++i) {
    total += a[i] * b[i];
  }
  return total;
}

// products[i] = dot(run(i), vector) for each i below `count`. Runs go four at a time, so that the
// vector is read less often.
template <typename Run>
void dots(const Run& run, Index count, const double* vector, Index length, double* products) {
  constexpr int kGroup = 4;
  const Index vectorised = length / kLanes * kLanes;
  Index i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    const std::array<const double*, kGroup> runs{run(i), run(i + 1), run(i + 2), run(i + 3)};
    std::array<Vec, kGroup> totals{};
    for (Index j = 0; j < vectorised; j += kLanes) {
      for (int k = 0; k < kGroup; ++k) {
        totals[k] += load(runs[k] + j) * load(vector + j);
      }
    }
    for (int k = 0; k < kGroup; ++k) {
      double total = sum(totals[k]);
      for (Index j = vectorised; j < length; ++j) {
        total += runs[k][j] * vector[j];
      }
      products[i + k] = total;
    }
  }
  for (; i < count; ++i) {
    products[i] = dot(run(i), vector, length);
  }
}

// target += weight * source
[[maybe_unused]] inline void add(double weight, const double* source, Index length,
                                 double* target) {
  Index i = 0;
  for (; i + kLanes <= length; i += kLanes) {
    store(target + i, load(target + i) + (weight * load(source + i)));
  }
  for (; i < length; ++i) {
    target[i] += weight * source[i];
  }
}

// Adds weighted runs to a target four at a time, so that it is read and written less often. The
// sum is complete when this goes out of scope.
class Accumulator {
 public:
  Accumulator(double* target, Index length) : target_(target), length_(length) {}
  Accumulator(const Accumulator&) = delete;
  Accumulator& operator=(const Accumulator&) = delete;
  ~Accumulator() {
    for (int k = 0; k < waiting_; ++k) {
      add(weights_[k], sources_[k], length_, target_);
    }
  }

  void push(double weight, const double* source) {
    weights_[waiting_] = weight;
    sources_[waiting_] = source;
    if (++waiting_ < 4) {
      return;
    }
    waiting_ = 0;
    const auto [u, v, w, x] = weights_;
    const auto [a, b, c, d] = sources_;
    double* target = target_;
    const Index length = length_;
    Index i = 0;
    for (; i + kLanes <= length; i += kLanes) {
      store(target + i, load(target + i) + (u * load(a + i)) + (v * load(b + i)) +
                            (w * load(c + i)) + (x * load(d + i)));
    }
    for (; i < length; ++i) {
      target[i] += (u * a[i]) + (v * b[i]) + (w * c[i]) + (x * d[i]);
    }
  }

 private:
  double* target_;
  Index length_;
  int waiting_ = 0;
  std::array<double, 4> weights_{};
  std::array<const double*, 4> sources_{};
};

PYFASTSUB_END_KERNELS
