// A node in the terms of the perspective bound: in single precision, with its inverse Gram matrix H
// scaled to unit diagonal, and a diagonal "ceiling" L for which L - H is positive semidefinite.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "base/matrix.hpp"
#include "kernels/node.hpp"
#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

constexpr float kFloatRoundoff = 0x1p-24F;

// What ScaledNode holds for each column.
enum Vector : std::uint8_t {
  kScale,        // 1 / sqrt(H_jj)
  kDeviation,    // sqrt(H_jj)
  kCoefficient,  // z
  kCeiling,      // L
  kInverseCeiling,
  kInverseSlack,  // 1 / (L - 1)
  kVectors
};

// The sum over k < count of weights[k * weight_step] times the vector at rows + k * row_step.
[[gnu::always_inline]] inline Floats combine(const float* rows, std::ptrdiff_t row_step,
                                             const float* weights, std::ptrdiff_t weight_step,
                                             int count) {
  std::array<Floats, 4> partial{};  // hides the latency of the additions
  for (; count >= 4; count -= 4) {
    for (Floats& total : partial) {
      total += *weights * load(rows);
      rows += row_step;
      weights += weight_step;
    }
  }
  for (; count > 0; --count, rows += row_step, weights += weight_step) {
    partial[0] += *weights * load(rows);
  }
  return partial[0] + (partial[1] + partial[2] + partial[3]);
}

class ScaledNode {
 public:
  ScaledNode(int n_columns, Worker& worker)
      : worker_(worker), scales_(1, n_columns), vectors_(kVectors, n_columns) {}

  // Now and then gives the node a new ceiling.
  void assign(Node& node) {
    normalise(node);
    if (node.ceiling_age++ % kCeilingLifetime == 0) {
      compute_ceiling(node);
    }
    read_ceiling(node);
  }

  const float* coefficients() const { return vectors_[kCoefficient]; }
  float at(Vector vector, int column) const { return vectors_[vector][column]; }
  Floats get(Vector vector, int start) const { return load(vectors_[vector] + start); }

  void multiply(float* target, const float* source, Vector factors) const {
    for (int start = 0; start < count_; start += kFloatLanes) {
      store(target + start, load(source + start) * get(factors, start));
    }
  }

  // The entries of H x from `start` on.
  [[gnu::always_inline]] Floats times(const float* x, int start) const {
    return combine(correlations_[0] + start, correlations_.stride(), x, 1, count_);
  }

 private:
  // These affect only the speed, and each has a broad optimum.
  static constexpr int kCeilingLifetime = 2;  // in nodes
  static constexpr float kPivotScale = 1.9F;

  void normalise(const Node& node) {
    count_ = node.n_free();
    const int count = count_;
    const int padded = (count + kFloatLanes - 1) / kFloatLanes * kFloatLanes;
    const SymmetricFit& inverse = node.inverse;
    double* __restrict scales = scales_[0];
    for (int start = 0; start < padded; start += kLanes) {
      Vec deviation = load(inverse.diagonal() + start);
      for (int lane = 0; lane < kLanes; ++lane) {
        deviation[lane] = std::sqrt(deviation[lane]);
      }
      const Vec scale = 1 / deviation;
      store(scales + start, scale);
      store_narrowed(vectors_[kScale] + start, scale);
      store_narrowed(vectors_[kDeviation] + start, deviation);
      store_narrowed(vectors_[kCoefficient] + start, load(inverse.linear() + start) * scale);
    }
    // Padding stands for columns that no model would drop.
    std::fill(vectors_[kCoefficient] + count, vectors_[kCoefficient] + padded, 1e6F);

    correlations_.reshape(count, count);
    for (int row = 0; row < count; ++row) {
      const double* source = inverse.matrix[row];
      float* target = correlations_[row];
      store(target + padded - kFloatLanes, Floats{});
      for (int start = 0; start < count; start += kLanes) {
        store_narrowed(target + start, load(source + start) * load(scales + start) * scales[row]);
      }
      target[row] = 1;
    }
  }

  // A Cholesky factorisation of L - H that chooses each L_j as it reaches it, and so cannot fail.
  // A larger pivot raises L_j and a smaller one raises those still to come; the choice keeps L low
  // on the undecided columns, where alone it weakens the bound.
  void compute_ceiling(Node& node) {
    const float* undecided = node.memory[Node::kUndecidedRow];
    const float safety = 1 + (kFloatRoundoff * count_ * (count_ + 8));
    factor_.reshape(count_ + 1, count_);
    const std::ptrdiff_t stride = factor_.stride();
    for (int column = count_ - 1; column >= 0; --column) {
      // Earlier steps come first in the sum, since the latest is not ready as soon.
      const float* done = factor_[count_ - 1];
      float* row = factor_[column];
      Floats spread{};
      for (int start = 0; start <= column; start += kFloatLanes) {
        const Floats entries =
            load(correlations_[column] + start) +
            combine(done + start, -stride, done + column, -stride, count_ - 1 - column);
        store(row + start, entries);
        spread += first_lanes(entries * entries * load(undecided + start), column - start);
      }
      const float pivot = 1e-3F + (kPivotScale * std::sqrt(sum(spread) / undecided[column]));
      const float deviation = vectors_[kDeviation][column];
      node.memory[Node::kCeilingRow][column] =
          (row[column] + pivot) * safety * deviation * deviation;
      const float scale = 1 / std::sqrt(pivot);
      for (int start = 0; start < column; start += kFloatLanes) {
        store(row + start, load(row + start) * scale);
      }
      if (column % 64 == 63) {
        worker_.poll();
      }
    }
  }

  // Fixing and dropping columns only lower H, so a ceiling holds for all of a node's descendants.
  void read_ceiling(const Node& node) {
    for (int start = 0; start < count_; start += kFloatLanes) {
      const Floats scale = get(kScale, start);
      const Floats ceiling =
          max(load(node.memory[Node::kCeilingRow] + start) * scale * scale, splat(1.0005F));
      store(vectors_[kCeiling] + start, ceiling);
      store(vectors_[kInverseCeiling] + start, 1 / ceiling);
      store(vectors_[kInverseSlack] + start, 1 / (ceiling - 1));
    }
  }

  Worker& worker_;
  int count_ = 0;
  Matrix<double> scales_;
  Matrix<float> vectors_;
  Matrix<float> correlations_;  // H, scaled
  Matrix<float> factor_;        // of L - H
};

PYFASTSUB_END_KERNELS
