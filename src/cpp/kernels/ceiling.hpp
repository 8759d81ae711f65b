// For a matrix H with unit diagonal, a diagonal "ceiling" L such that L - H is positive
// semidefinite, rounding errors and all.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>

#include "base/matrix.hpp"
#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

constexpr float kFloatRoundoff = 0x1p-24F;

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

class Ceiling {
 public:
  explicit Ceiling(Worker& worker) : worker_(worker) {}

  // A Cholesky factorisation of L - H that chooses each L_j as it reaches it, and so cannot fail.
  // A larger pivot raises L_j and a smaller one raises those still to come; the choice keeps L low
  // on the `undecided` columns, where alone it weakens the bound.
  void find(const Matrix<float>& matrix, int count, const float* undecided, float* ceiling) {
    constexpr float kPivotScale = 1.9F;  // affects only the speed, and has a broad optimum
    const float safety = 1 + (kFloatRoundoff * count * (count + 8));
    factor_.reshape(count + 1, count);
    const std::ptrdiff_t stride = factor_.stride();
    for (int column = count - 1; column >= 0; --column) {
      // Earlier steps come first in the sum, since the latest is not ready as soon.
      const float* done = factor_[count - 1];
      float* row = factor_[column];
      Floats spread{};
      for (int start = 0; start <= column; start += kFloatLanes) {
        const Floats entries =
            load(matrix[column] + start) +
            combine(done + start, -stride, done + column, -stride, count - 1 - column);
        store(row + start, entries);
        spread += first_lanes(entries * entries * load(undecided + start), column - start);
      }
      const float pivot = 1e-3F + (kPivotScale * std::sqrt(sum(spread) / undecided[column]));
      ceiling[column] = (row[column] + pivot) * safety;
      const float scale = 1 / std::sqrt(pivot);
      for (int start = 0; start < column; start += kFloatLanes) {
        store(row + start, load(row + start) * scale);
      }
      if (column % 64 == 63) {
        worker_.poll();
      }
    }
  }

 private:
  Worker& worker_;
  Matrix<float> factor_;  // of L - H
};

PYFASTSUB_END_KERNELS
