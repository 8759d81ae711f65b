// The costs of a block's sixteen patterns, one in each lane. Bit j of a pattern says that the
// column in slot j is dropped.
#pragma once

#include <array>
#include <limits>

#include "kernels/block.hpp"
#include "simd/sixteen.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// Added to the patterns that no model has.
constexpr float kBarred = 1e9F;

// 1 in the patterns that drop this slot.
inline Sixteen drops(int slot) {
  static constexpr std::array<Lanes, kSlots> kDrops{
      {{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1},
       {0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1},
       {0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1},
       {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1}}};
  return load(kDrops[slot]);
}

inline Sixteen keeps(int slot) { return repeat(1) - drops(slot); }

// A form, solved for every pattern at once. The empty pattern has nothing to solve, so its lane
// takes the whole of the difference between that form and another.
class Patterns {
 public:
  static constexpr int kDifference = 0;
  static constexpr int kWhole = 15;

  [[gnu::always_inline]] void solve(const Form& form, const Form& less = {}) {
    const Sixteen spare = only(kDifference);
    Triangle entries;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      entries[at(kSlots, i)] = repeat(form.vector[i]) - (less.vector[i] * spare);
#pragma GCC unroll 4
      for (int j = 0; j <= i; ++j) {
        entries[at(i, j)] = repeat(form.matrix[i][j]) - (less.matrix[i][j] * spare);
      }
    }
    entries.back() = {};
    determinant_ = repeat(1);
    unsigned positive = ~0U;
#pragma GCC unroll 4
    for (int slot = 0; slot < kSlots; ++slot) {
      const Sixteen pivot = entries[at(slot, slot)];
      determinant_ = determinant_ * pivot;
      positive &= lanes_below({}, pivot);
      sweep(entries, slot, (drops(slot) + spare) / pivot);
    }
    entries_ = entries;
    definite_ = (positive &
                 lanes_below(repeat(-std::numeric_limits<float>::max()), entries.back())) == 0xFFFF;
  }

  // If not, nothing else here means anything.
  bool definite() const { return definite_; }

  Sixteen costs() const { return (only(kDifference) - repeat(1)) * entries_.back(); }
  float cost_of_difference() const { return -entries_.back()[kDifference]; }
  // Entries of inverse(M_DD) x_D and of inverse(M_DD), which are zero outside D.
  const Sixteen& solution(int i) const { return entries_[at(kSlots, i)]; }
  float inverse(int i, int j, int pattern) const { return -entries_[at(i, j)][pattern]; }
  // Of kDifference or kWhole.
  float determinant(int pattern) const { return determinant_[pattern]; }

  // The position of an entry in the lower triangle of M, with x as a last row.
  static constexpr int at(int i, int j) {
    return i < j ? (j * (j + 1) / 2) + i : (i * (i + 1) / 2) + j;
  }

 private:
  using Triangle = std::array<Sixteen, (kSlots + 1) * (kSlots + 2) / 2>;

  // The sweep operator. Where the reciprocal is zero, it strikes the slot out instead.
  [[gnu::always_inline]] static void sweep(Triangle& entries, int slot, const Sixteen& reciprocal) {
#pragma GCC unroll 5
    for (int i = kSlots; i >= 0; --i) {
      if (i != slot) {
        const Sixteen multiple = entries[at(i, slot)] * reciprocal;
#pragma GCC unroll 5
        for (int j = 0; j <= i; ++j) {
          if (j != slot) {
            entries[at(i, j)] -= multiple * entries[at(j, slot)];
          }
        }
        entries[at(i, slot)] = multiple;
      }
    }
    entries[at(slot, slot)] = Sixteen{} - reciprocal;
  }

  Triangle entries_;
  Sixteen determinant_;
  bool definite_;
};

PYFASTSUB_END_KERNELS
