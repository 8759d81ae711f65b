// Carries a node into the terms of BlockSweep, and its ceilings back: single precision, the columns
// in the order of their blocks, H with unit diagonal, and the price of a column as the unit of RSS.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "base/assert.hpp"
#include "base/matrix.hpp"
#include "kernels/block.hpp"
#include "kernels/block_sweep.hpp"
#include "kernels/block_tuner.hpp"
#include "kernels/node.hpp"
#include "kernels/patterns.hpp"
#include "simd/floats.hpp"
#include "simd/sixteen.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

class BlockScaling {
 public:
  explicit BlockScaling(std::span<const int> term_of) : term_of_(term_of) {}

  void load(const Node& node, BlockSweep& sweep) {
    const int n_blocks = static_cast<int>(node.blocks.size());
    PYFASTSUB_ASSERT(node.price > 0 && n_blocks * kSlots >= node.n_free());
    sweep.reshape(n_blocks);
    columns_.assign(kSlots * n_blocks, 0);
    scales_.assign(kSlots * n_blocks, 0);  // which makes an empty slot a column that nothing needs
    const double unit = 1 / std::sqrt(node.price);
    for (int index = 0; index < n_blocks; ++index) {
      const Block& block = node.blocks[index];
      for (int slot = kSlots * index; const int column : block.used()) {
        // A larger H_jj only lowers costs. It keeps those of the strongest columns in range.
        const double coefficient = node.inverse.linear()[column] * unit;
        const double variance =
            std::max(node.inverse.diagonal()[column], coefficient * coefficient / kMostCost);
        columns_[slot] = column;
        scales_[slot] = 1 / std::sqrt(variance);
        sweep.coefficients()[slot] = coefficient * scales_[slot];
        ++slot;
      }
      ScaledBlock& scaled = sweep.blocks[index];
      scaled.ceiling = rescale(block.ceiling, &scales_[kSlots * index], unit);
      for (int slot = block.width; slot < kSlots; ++slot) {
        scaled.ceiling.matrix[slot][slot] = BlockTuner::kIdleCeiling;
      }
      scaled.charges = charges(node, block);
      Patterns patterns;
      patterns.solve(scaled.ceiling);
      scaled.floor = least(patterns.costs() + scaled.charges);
      scaled.tuned = block.tuned && patterns.definite();
    }
    gather(node.inverse.matrix, sweep.correlations());
  }

  // If the node's price has changed since load(), q is stretched to match.
  void save(const BlockSweep& sweep, Node& node) const {
    const double unit = std::sqrt(node.price);
    for (int index = 0; index < node.blocks.size(); ++index) {
      Block& block = node.blocks[index];
      std::array<double, kSlots> deviations{};
      for (int slot = 0; slot < block.width; ++slot) {
        deviations[slot] = 1 / scales_[(kSlots * index) + slot];
      }
      block.ceiling = rescale(sweep.blocks[index].ceiling, deviations.data(), unit);
      block.tuned = sweep.blocks[index].tuned;
    }
  }

 private:
  static constexpr double kMostCost = 1e4;

  static Form rescale(Form form, const double* scales, double unit) {
    for (int i = 0; i < kSlots; ++i) {
      form.vector[i] *= scales[i] * unit;
      for (int j = 0; j < kSlots; ++j) {
        form.matrix[i][j] *= scales[i] * scales[j];
      }
    }
    return form;
  }

  // No model drops an empty slot, or part of a term.
  Sixteen charges(const Node& node, const Block& block) const {
    Sixteen total{};
    for (int i = 0; i < block.width; ++i) {
      total += block.charges[i] * keeps(i);
      for (int j = 0; j < i; ++j) {
        if (term_of_[node.places[block.columns[i]]] == term_of_[node.places[block.columns[j]]]) {
          total += kBarred * ((keeps(i) * drops(j)) + (drops(i) * keeps(j)));
        }
      }
    }
    for (int i = block.width; i < kSlots; ++i) {
      total += kBarred * drops(i);
    }
    return total;
  }

  void gather(const Matrix<double>& inverse, Matrix<float>& correlations) const {
    const int count = correlations.rows();
    for (int row = 0; row < count; ++row) {
      const double* source = inverse[columns_[row]];
      float* __restrict target = correlations[row];
      const double scale = scales_[row];
      store(target + ((count - 1) / kFloatLanes * kFloatLanes), Floats{});
      for (int entry = 0; entry < count; ++entry) {
        target[entry] = source[columns_[entry]] * scales_[entry] * scale;
      }
      target[row] = 1;
    }
  }

  std::span<const int> term_of_;
  std::vector<int> columns_;  // per slot
  std::vector<double> scales_;
};

PYFASTSUB_END_KERNELS
