// A node in the terms of the perspective bound: in single precision, with its inverse Gram matrix H
// scaled to unit diagonal, and a diagonal "ceiling" L for which L - H is positive semidefinite.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/matrix.hpp"
#include "kernels/ceiling.hpp"
#include "kernels/node.hpp"
#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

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

class ScaledNode {
 public:
  ScaledNode(int n_columns, Worker& worker)
      : ceiling_(worker), scales_(1, n_columns), vectors_(kVectors, n_columns) {}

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
  // This affects only the speed, and has a broad optimum.
  static constexpr int kCeilingLifetime = 2;  // in nodes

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

  void compute_ceiling(Node& node) {
    float* ceiling = node.memory[Node::kCeilingRow];
    ceiling_.find(correlations_, count_, node.memory[Node::kUndecidedRow], ceiling);
    for (int column = 0; column < count_; ++column) {
      ceiling[column] = ceiling[column] * at(kDeviation, column) * at(kDeviation, column);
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

  Ceiling ceiling_;
  int count_ = 0;
  Matrix<double> scales_;
  Matrix<float> vectors_;
  Matrix<float> correlations_;  // H, scaled
};

PYFASTSUB_END_KERNELS
