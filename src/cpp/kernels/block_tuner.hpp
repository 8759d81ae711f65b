// Chooses one block's ceiling (L, q) with the others held still. Those leave the block a "room"
// (S, z), and in prices it adds to the bound
//
//   min over patterns D of (q_D' inverse(L_DD) q_D + columns kept) - (q - z)' inverse(L - S) (q -
//   z).
//
// Newton's method maximises a smoothed form of this. Only the speed of the search depends on how
// well it does.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#include "kernels/block.hpp"
#include "kernels/block_newton.hpp"
#include "kernels/patterns.hpp"
#include "simd/sixteen.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// A block on the scale where H has unit diagonal and the price is 1.
struct ScaledBlock {
  Sixteen charges;  // per pattern, the columns that it keeps
  Form ceiling;
  float floor;  // the least, over patterns, of cost and charge
  bool tuned;
};

class BlockTuner {
 public:
  // Each of these has a broad optimum. With less smoothing, the blocks jam against each other.
  static constexpr Smoothing kSmoothing{.softness = 0.025F, .barrier = 0.03F, .tether = 0.006F};
  // Where the barrier and the tether balance, and an empty slot's ceiling stays.
  static constexpr float kIdleCeiling = 1 + (kSmoothing.barrier / kSmoothing.tether);

  // `heat` multiplies the smoothing. Says whether the block now has a ceiling.
  bool tune(ScaledBlock& block, const Form& room, float heat) {
    smoothing_ = {heat * kSmoothing.softness, heat * kSmoothing.barrier, heat * kSmoothing.tether};
    if (!(block.tuned && move(block, block.ceiling, room, kAnyValue)) &&
        !move(block, first_guess(room), room, kAnyValue)) {
      return false;
    }
    for (int round = 0; round < kMostRounds; ++round) {
      const NewtonStep step(patterns_, weights_, smoothing_);
      if (!(step.promise() > kLeastPromise) || !advance(block, room, step) ||
          step.promise() < kLastPromise * heat) {
        break;
      }
    }
    return true;
  }

  // After tune(), over the patterns by their weights: how often the slot is kept,
  float kept(int slot) const { return sum(weights_ * keeps(slot)); }
  // and the variance of its entry in their solutions.
  float variance(int slot) const {
    const Sixteen entries = patterns_.solution(slot) * drops(slot);
    const float mean = sum(weights_ * entries);
    return sum(weights_ * entries * entries) - (mean * mean);
  }

 private:
  static constexpr int kMostRounds = 8;
  static constexpr int kMostHalvings = 8;
  static constexpr float kLeastPromise = 1e-3F;
  static constexpr float kLastPromise = 0.02F;
  static constexpr float kAnyValue = std::numeric_limits<float>::lowest();

  static Form first_guess(Form room) {
    for (int i = 0; i < kSlots; ++i) {
      room.matrix[i][i] = (4 * room.matrix[i][i]) + (room.vector[i] * room.vector[i]);
    }
    return room;
  }

  // Halves the step until it keeps a fair part of its promise.
  bool advance(ScaledBlock& block, const Form& room, const NewtonStep& step) {
    float length = 1;
    for (int halving = 0; halving < kMostHalvings; ++halving, length /= 2) {
      if (move(block, step.from(block.ceiling, length), room,
               value_ + (0.2F * length * step.promise()))) {
        return true;
      }
    }
    return false;
  }

  // Gives the block this ceiling if that fits the room and is worth enough.
  bool move(ScaledBlock& block, const Form& ceiling, const Form& room, float least_value) {
    patterns_.solve(ceiling, room);
    if (!patterns_.definite()) {
      return false;
    }
    const Sixteen values = patterns_.costs() + block.charges;
    const float floor = least(values);
    const Sixteen weights = decay((1 / smoothing_.softness) * (values - repeat(floor)));
    const float total = sum(weights);
    const float value =
        floor - (smoothing_.softness * rough_log(total)) - patterns_.cost_of_difference() +
        (smoothing_.barrier * rough_log(patterns_.determinant(Patterns::kDifference))) -
        ((smoothing_.barrier + smoothing_.tether) *
         rough_log(patterns_.determinant(Patterns::kWhole)));
    if (!(value >= least_value)) {
      return false;
    }
    block.ceiling = ceiling;
    block.floor = floor;
    weights_ = (1 / total) * weights;
    value_ = value;
    return true;
  }

  // Within 0.001, and with no call to disturb the registers. Takes a positive number.
  static float rough_log(float x) {
    constexpr std::uint32_t kFraction = (1U << 23) - 1;
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const float f = 0x1p-23F * static_cast<float>(bits & kFraction);
    const float chord = static_cast<float>(static_cast<int>(bits >> 23) - 127) + f;
    return std::numbers::ln2_v<float> * (chord + (f * (1 - f) * (0.4228F - (0.1565F * f))));
  }

  // About exp(-x), as (1 - x / 64)^64.
  static Sixteen decay(const Sixteen& x) {
    Sixteen power = repeat(1) - min((1.0F / 64) * x, repeat(0.25F));
    for (int squaring = 0; squaring < 6; ++squaring) {
      power = power * power;
    }
    return power;
  }

  Patterns patterns_{};
  Sixteen weights_{};
  Smoothing smoothing_{};
  float value_ = 0;
};

PYFASTSUB_END_KERNELS
