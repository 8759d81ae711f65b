// A Newton step for the function that BlockTuner maximises. Its fourteen variables, one in each
// lane, are numbered by Patterns::at. Variable (i, j) is added to both L_ij and L_ji, and variable
// (kSlots, i) is taken from q_i.
//
// The function is concave in inverse(L) and inverse(L) q, so the curvature is taken in those, and
// carried over to L and q to first order.
#pragma once

#include <array>
#include <bit>

#include "kernels/block.hpp"
#include "kernels/patterns.hpp"
#include "simd/sixteen.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// How far the tuner's function departs from the bound, in prices.
struct Smoothing {
  float softness;  // the temperature of the minimum over patterns
  float barrier;   // times log det(I - inverse(L) S), which leaves room for the other blocks
  float tether;    // times -log det L, which keeps L finite
};

class NewtonStep {
 public:
  // `patterns` is solved for (L, q) less (S, z), and `weights` are their shares of the soft
  // minimum.
  [[gnu::always_inline]] NewtonStep(const Patterns& patterns, const Sixteen& weights,
                                    const Smoothing& smoothing) {
    Rows curvature{};
    const Sixteen slope = add_cost(curvature, patterns, Patterns::kDifference, -1, 0) +
                          add_barriers(curvature, patterns, smoothing) -
                          add_soft_minimum(curvature, patterns, weights, smoothing.softness);
    step_ = solve(curvature, slope);
    promise_ = 2 * sum(slope * step_);
  }

  // What the whole step would gain if the slope held.
  float promise() const { return promise_; }

  Form from(const Form& start, float length) const {
    Form end;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      end.vector[i] = start.vector[i] - (length * step_[at(i, kSlots)]);
#pragma GCC unroll 4
      for (int j = 0; j < kSlots; ++j) {
        end.matrix[i][j] = start.matrix[i][j] + ((i == j ? 2 * length : length) * step_[at(i, j)]);
      }
    }
    return end;
  }

 private:
  static constexpr int kVariables = 14;
  // Slopes and curvatures are all halved.
  using Rows = std::array<Sixteen, kVariables>;
  using Changes = std::array<Sixteen, kSlots>;  // in a vector, per variable
  using Square = std::array<PerSlot, kSlots>;

  static constexpr int at(int i, int j) { return Patterns::at(i, j); }

  // In L x.
  [[gnu::always_inline]] static Changes changes_in_product(const PerSlot& x) {
    Changes changes;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      changes[i] = x[i] * (2 * only(at(i, i)));
#pragma GCC unroll 3
      for (int other = 1; other < kSlots; ++other) {
        changes[i] += x[i ^ other] * only(at(i, i ^ other));
      }
    }
    return changes;
  }

  [[gnu::always_inline]] static Sixteen dot(const PerSlot& x, const Changes& changes) {
    return (x[0] * changes[0]) + (x[1] * changes[1]) + (x[2] * changes[2]) + (x[3] * changes[3]);
  }

  // Returns f, the rate at which half of a pattern's cost falls. With v the pattern's solution, J
  // the changes in L v - q, and K the inverse of L less that of the pattern, the curvature grows by
  // weight * (J' K J + spread * f f').
  [[gnu::always_inline]] static Sixteen add_cost(Rows& curvature, const Patterns& patterns,
                                                 int pattern, float weight, float spread) {
    PerSlot v;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      v[i] = patterns.solution(i)[pattern];
    }
    Changes changes = changes_in_product(v);
    Sixteen fall{};
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      changes[i] += only(at(i, kSlots));
      fall += v[i] * (changes[i] + only(at(i, kSlots)));
    }
    fall = 0.5F * fall;
    const Sixteen spread_fall = (0.5F * weight * spread) * fall;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      PerSlot k;
#pragma GCC unroll 4
      for (int j = 0; j < kSlots; ++j) {
        k[j] = patterns.inverse(i, j, Patterns::kWhole) - patterns.inverse(i, j, pattern);
      }
      const Sixteen row = (weight * dot(k, changes)) + (v[i] * spread_fall);
      curvature[at(i, kSlots)] += row + (v[i] * spread_fall);
#pragma GCC unroll 4
      for (int j = 0; j < kSlots; ++j) {
        curvature[at(i, j)] += (i == j ? 2 * v[j] : v[j]) * row;
      }
    }
    return fall;
  }

  // Returns the rate at which it falls.
  [[gnu::always_inline]] static Sixteen add_soft_minimum(Rows& curvature, const Patterns& patterns,
                                                         const Sixteen& weights, float softness) {
    constexpr float kLeastWeight = 1e-3F;
    // The empty pattern, whose lane is in other use, has v = 0.
    float total = weights[0];
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kSlots; ++j) {
        curvature[at(i, kSlots)] +=
            (total * patterns.inverse(i, j, Patterns::kWhole)) * only(at(j, kSlots));
      }
    }
    Sixteen fall{};
    for (unsigned active = lanes_below(repeat(kLeastWeight), weights) & ~1U; active != 0;
         active &= active - 1) {
      const int pattern = std::countr_zero(active);
      total += weights[pattern];
      fall +=
          weights[pattern] * add_cost(curvature, patterns, pattern, weights[pattern], 2 / softness);
    }
    const Sixteen mean = (1 / total) * fall;
    const Sixteen spread_fall = (2 / softness) * fall;
#pragma GCC unroll 14
    for (int row = 0; row < kVariables; ++row) {
      curvature[row] -= mean[row] * spread_fall;
    }
    return mean;
  }

  // Returns their slope.
  [[gnu::always_inline]] static Sixteen add_barriers(Rows& curvature, const Patterns& patterns,
                                                     const Smoothing& smoothing) {
    Square whole;
    Square slack;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kSlots; ++j) {
        whole[i][j] = patterns.inverse(i, j, Patterns::kWhole);
        slack[i][j] = patterns.inverse(i, j, Patterns::kDifference) - whole[i][j];
      }
    }
    return add_barrier(curvature, slack, smoothing.barrier) -
           add_barrier(curvature, whole, smoothing.tether);
  }

  // For weight * log det of a matrix with this inverse.
  [[gnu::always_inline]] static Sixteen add_barrier(Rows& curvature, const Square& inverse,
                                                    float weight) {
    Sixteen slope{};
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      const Changes changes = changes_in_product(inverse[i]);
      slope += changes[i];
#pragma GCC unroll 4
      for (int j = 0; j <= i; ++j) {
        curvature[at(i, j)] += weight * dot(inverse[j], changes);
      }
    }
    return (0.5F * weight) * slope;
  }

  // Gauss-Jordan elimination, which by symmetry takes its multiples from the pivot's row.
  [[gnu::always_inline]] static Sixteen solve(Rows& rows, Sixteen step) {
    constexpr float kRidge = 1e-5F;  // outweighs the rounding errors
#pragma GCC unroll 14
    for (int row = 0; row < kVariables; ++row) {
      rows[row] += rows[row] * (kRidge * only(row));
    }
#pragma GCC unroll 14
    for (int pivot = 0; pivot < kVariables; ++pivot) {
      const Sixteen others = repeat(1) - only(pivot);
      const Sixteen scaled = (1 / rows[pivot][pivot]) * ((rows[pivot] * others) - only(pivot));
#pragma GCC unroll 14
      for (int row = pivot + 1; row < kVariables; ++row) {
        rows[row] = (rows[row] * others) - (rows[pivot][row] * scaled);
      }
      step = (step * others) - (step[pivot] * scaled);
    }
    return step;
  }

  Sixteen step_;
  float promise_;
};

PYFASTSUB_END_KERNELS
