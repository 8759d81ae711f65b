// Visits each block with the room that all the others leave it. To "absorb" a block is to take its
// four steps in the Cholesky factorisation of L - H. Absorbing one half of the blocks, recursing on
// the other and then changing sides costs about as much as three such factorisations, and every
// room comes straight from H, so that rounding errors do not pile up.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include "base/matrix.hpp"
#include "kernels/block.hpp"
#include "kernels/block_tuner.hpp"
#include "kernels/scaled_node.hpp"
#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// What the absorbed blocks add to the bound. With C C' = L - H, w = inverse(C) (z - q) and
// g = inverse(C) q, the bound is known for
// every stretch of q by 1 + e, and of the price by its square.
struct Absorbed {
  // The bound on the cost of keeping only this many columns, in prices.
  double bound(int n_kept, double e) const {
    return ((1 + e) * (1 + e) * (floors - n_kept)) - ww + (2 * e * wg) - (e * e * gg);
  }

  double best_stretch(int n_kept) const {
    return std::clamp((floors - n_kept + wg) / std::max(gg - floors + n_kept, 1e-3), -0.5, 0.5);
  }

  double floors = 0;
  double ww = 0;
  double wg = 0;
  double gg = 0;
};

class BlockSweep {
 public:
  // Makes space. The caller then fills in `blocks`, `correlations` and `coefficients`.
  void reshape(int n_blocks) {
    blocks.resize(n_blocks);
    const int count = kSlots * n_blocks;
    levels_.resize(std::max<std::size_t>(levels_.size(), std::bit_width(blocks.size()) + 2));
    for (Level& level : levels_) {
      level.matrix.reshape(count, count);
      level.vectors.reshape(2, count);
    }
    levels_[0].vectors.reset(2, count);
    factor_.reshape(count, count);
    // A sum has at most count / 2 products, in two runs, and then one addition per level.
    roundoff_ = kFloatRoundoff * (n_blocks + 24);
    shrinkage_ = roundoff_ * ((1.25F * count) + 8);
  }

  Matrix<float>& correlations() { return levels_[0].matrix; }
  float* coefficients() { return levels_[0].vectors[kMean]; }

  // Calls visit(block, room, bound from the others), which may change that block. Stops, and says
  // so, if one returns false.
  template <class Visit>
  bool run(Visit visit) {
    return descend(0, 0, static_cast<int>(blocks.size()), visit);
  }

  // After a whole run: that of all blocks.
  const Absorbed& absorbed() const { return absorbed_; }

  // What the rounding errors may have added to a bound, for |e| up to a half.
  double error(const Absorbed& part) const {
    return roundoff_ * ((32 * (part.ww + part.gg)) + (4 * part.floors) + 8);
  }
  float shrinkage() const { return shrinkage_; }

  std::vector<ScaledBlock> blocks;

 private:
  static constexpr int kMean = 0;  // z, as the absorbed blocks have moved it
  static constexpr int kPull = 1;  // how fast that falls with e

  struct Level {
    Matrix<float> matrix;
    Matrix<float> vectors;
    Absorbed absorbed;
  };

  template <class Visit>
  bool descend(int depth, int first, int end, Visit& visit) {
    if (end - first == 1) {
      const Level& level = levels_[depth];
      const Absorbed& others = level.absorbed;
      if (!visit(first, room(level, first), others.bound(0, 0) - error(others))) {
        return false;
      }
      if (end == blocks.size()) {
        absorb(depth, first, end, end, end);
        absorbed_ = levels_[depth + 1].absorbed;
      }
      return true;
    }
    const int middle = (first + end) / 2;
    absorb(depth, middle, end, first, middle);
    if (!descend(depth + 1, first, middle, visit)) {
      return false;
    }
    absorb(depth, first, middle, middle, end);
    return descend(depth + 1, middle, end, visit);
  }

  Form room(const Level& level, int block) const {
    Form room;
    const int first = kSlots * block;
    std::copy_n(level.vectors[kMean] + first, kSlots, room.vector.begin());
    for (int i = 0; i < kSlots; ++i) {
      std::copy_n(level.matrix[first + i] + first, kSlots, room.matrix[i].begin());
    }
    for (int i = 0; i < kSlots; ++i) {
      room.matrix[i][i] *= 1 + shrinkage_;
    }
    return room;
  }

  static int first_lane(int block) { return kSlots * block / kFloatLanes * kFloatLanes; }

  // Absorbs the blocks [first, end), farthest first, into [kept, kept_end) on the next level.
  void absorb(int depth, int first, int end, int kept, int kept_end) {
    const Level& from = levels_[depth];
    Level& to = levels_[depth + 1];
    to.absorbed = from.absorbed;
    for (int start = first_lane(std::min(first, kept)); start < kSlots * std::max(end, kept_end);
         start += kFloatLanes) {
      store(to.vectors[kMean] + start, load(from.vectors[kMean] + start));
      store(to.vectors[kPull] + start, load(from.vectors[kPull] + start));
    }
    int n_rows = 0;
    for (int step = 0; step < end - first; ++step) {
      const int block = kept < first ? end - 1 - step : first + step;
      const int left = first_lane(std::min(block, kept));
      const int right = kSlots * std::max(block + 1, kept_end);
      if (blocks[block].tuned) {
        update_rows(from.matrix, block, n_rows, left, right, factor_[n_rows]);
        if (eliminate(block, factor_[n_rows], left, right, to)) {
          n_rows += kSlots;
        }
      }
    }
    for (int block = kept; block < kept_end; ++block) {
      update_rows(from.matrix, block, n_rows, first_lane(kept), kSlots * kept_end,
                  to.matrix[kSlots * block]);
    }
  }

  // The block's rows of source + W'W, where W is the first rows of the factor.
  void update_rows(const Matrix<float>& source, int block, int n_rows, int left, int right,
                   float* target) const {
    const std::ptrdiff_t stride = factor_.stride();
    const int first = kSlots * block;
    for (int start = left; start < right; start += kFloatLanes) {
      std::array<Floats, kSlots> even{};
      std::array<Floats, kSlots> odd{};
      for (const float *row = factor_[0], *end = factor_[n_rows]; row < end; row += 2 * stride) {
        for (int i = 0; i < kSlots; ++i) {
          even[i] += row[first + i] * load(row + start);
          odd[i] += row[stride + first + i] * load(row + stride + start);
        }
      }
      for (int i = 0; i < kSlots; ++i) {
        store(target + (i * stride) + start, load(source[first + i] + start) + (even[i] + odd[i]));
      }
    }
  }

  // Turns the block's rows into rows of the factor. A block whose ceiling is too low is left out,
  // which is to charge nothing for its columns.
  bool eliminate(int block, float* rows, int left, int right, Level& level) const {
    const Form& ceiling = blocks[block].ceiling;
    const std::ptrdiff_t stride = factor_.stride();
    const int first = kSlots * block;
    std::array<PerSlot, kSlots> slack;  // L - S, and below the diagonal its multiples
    PerSlot w;
    PerSlot g;
    PerSlot scales;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
#pragma GCC unroll 4
      for (int j = i; j < kSlots; ++j) {
        slack[i][j] = ceiling.matrix[j][i] - rows[(i * stride) + first + j];
      }
      slack[i][i] -= shrinkage_ * ceiling.matrix[i][i];
      w[i] = level.vectors[kMean][first + i] - ceiling.vector[i];
      g[i] = level.vectors[kPull][first + i] + ceiling.vector[i];
    }
    Absorbed sums = level.absorbed;
#pragma GCC unroll 4
    for (int i = 0; i < kSlots; ++i) {
      if (!(slack[i][i] > 0)) {
        return false;
      }
      const float reciprocal = 1 / slack[i][i];
#pragma GCC unroll 4
      for (int j = i + 1; j < kSlots; ++j) {
        slack[j][i] = slack[i][j] * reciprocal;
#pragma GCC unroll 4
        for (int k = j; k < kSlots; ++k) {
          slack[j][k] -= slack[j][i] * slack[i][k];
        }
        w[j] -= slack[j][i] * w[i];
        g[j] -= slack[j][i] * g[i];
      }
      scales[i] = std::sqrt(reciprocal);
      w[i] *= scales[i];
      g[i] *= scales[i];
      sums.ww += w[i] * w[i];
      sums.wg += w[i] * g[i];
      sums.gg += g[i] * g[i];
    }
    sums.floors += blocks[block].floor;
    level.absorbed = sums;

    float* means = level.vectors[kMean];
    float* pulls = level.vectors[kPull];
    for (int start = left; start < right; start += kFloatLanes) {
      std::array<Floats, kSlots> row;
      Floats mean{};
      Floats pull{};
#pragma GCC unroll 4
      for (int i = 0; i < kSlots; ++i) {
        row[i] = load(rows + (i * stride) + start);
#pragma GCC unroll 4
        for (int j = 0; j < i; ++j) {
          row[i] -= slack[i][j] * row[j];
        }
        const Floats scaled = row[i] * scales[i];
        store(rows + (i * stride) + start, scaled);
        mean += w[i] * scaled;
        pull += g[i] * scaled;
      }
      store(means + start, load(means + start) + mean);
      store(pulls + start, load(pulls + start) + pull);
    }
    return true;
  }

  std::vector<Level> levels_;
  Matrix<float> factor_;
  Absorbed absorbed_;
  float roundoff_ = 0;
  float shrinkage_ = 0;  // of the diagonal of L, which outweighs the errors of the factorisation
};

PYFASTSUB_END_KERNELS
