// NIPALS without deflating X: weights and scores are orthogonalised against the earlier ones
// instead, which is as stable and only reads X.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <vector>

#include "pls/pls.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

constexpr double kNoise = 4 * std::numeric_limits<double>::epsilon();

inline void row_products(const double* rows, Index count, Index stride, const double* vector,
                         Index length, double* products) {
  dots([=](Index i) { return rows + (i * stride); }, count, vector, length, products);
}

// Subtracts each of `count` rows, times its part, from a vector.
inline void subtract_parts(const double* rows, Index count, Index length, const double* parts,
                           double* vector) {
  Accumulator total(vector, length);
  for (Index k = 0; k < count; ++k) {
    if (parts[k] != 0) {
      total.push(-parts[k], rows + (k * length));
    }
  }
}

// Takes off the parts of `vector` along `count` orthonormal rows, adds them to `parts`, and returns
// the norm of the rest. After heavy cancellation one round is not enough.
inline double orthogonalise(const double* basis, Index count, Index length, double* vector,
                            double* parts) {
  double squares = dot(vector, vector, length);
  std::vector<double> found(count);
  for (int round = 0; round < 3; ++round) {
    row_products(basis, count, length, vector, length, found.data());
    for (Index k = 0; k < count; ++k) {  // most are 0 but for rounding, and not worth a pass
      found[k] = std::fabs(found[k]) > kNoise * std::sqrt(squares) ? found[k] : 0;
      parts[k] += found[k];
    }
    subtract_parts(basis, count, length, found.data(), vector);
    const double before = squares;
    squares = dot(vector, vector, length);
    if (squares >= before / 4) {
      break;
    }
  }
  return std::sqrt(squares);
}

inline void multiply(double factor, Index length, double* vector) {
  for (Index i = 0; i < length; ++i) {
    vector[i] *= factor;
  }
}

// The direction of greatest covariance with the residual. False if that is only rounding error.
inline bool find_weight(const PlsProblem& problem, const std::vector<double>& residual,
                        double* weight) {
  const Index width = std::ssize(problem.scale);
  std::fill_n(weight, width, 0.0);
  {
    Accumulator total(weight, width);
    // Upwards, because the last rows are still in cache from finding the scores.
    for (Index i = problem.height - 1; i >= 0; --i) {
      total.push(residual[i], problem.rows + (i * (width + 1)));
    }
  }
  const double remaining = std::sqrt(dot(residual.data(), residual.data(), problem.height));
  Index above_noise = 0;
  for (Index j = 0; j < width; ++j) {
    // Noise in a column of a large scale would drown the signal in one of a small scale.
    const bool is_signal = std::fabs(weight[j]) > kNoise * remaining;
    above_noise += static_cast<Index>(is_signal);
    weight[j] *= is_signal ? problem.scale[j] : 0;
  }
  return remaining > kNoise && above_noise > 0;
}

inline Index find_components(const PlsProblem& problem, const PlsComponents& components) {
  const Index height = problem.height;
  const Index width = std::ssize(problem.scale);
  std::vector<double> residual(height);
  for (Index i = 0; i < height; ++i) {
    residual[i] = problem.rows[(i * (width + 1)) + width];
  }
  std::vector<double> scores(components.count * height);
  std::vector<double> parts(components.count);
  for (Index k = 0; k < components.count; ++k) {
    problem.heartbeat.beat();
    double* weight = components.weights + (k * width);
    if (!find_weight(problem, residual, weight)) {
      return k;
    }
    multiply(1 / orthogonalise(components.weights, k, width, weight, parts.data()), width, weight);

    double* rotation = components.rotations + (k * width);
    for (Index j = 0; j < width; ++j) {
      rotation[j] = weight[j] * problem.scale[j];
    }
    double* score = &scores[k * height];
    row_products(problem.rows, height, width + 1, rotation, width, score);
    std::ranges::fill(parts, 0);
    const double norm = orthogonalise(scores.data(), k, height, score, parts.data());
    subtract_parts(components.rotations, k, width, parts.data(), rotation);
    if (!(norm > problem.rank_tolerance * std::sqrt(dot(rotation, rotation, width)))) {
      return k;
    }
    multiply(1 / norm, height, score);
    multiply(1 / norm, width, rotation);
    components.gains[k] = dot(score, residual.data(), height);
    add(-components.gains[k], score, height, residual.data());
    // Rounding error along earlier scores would soon outweigh a residual that is vanishing.
    orthogonalise(scores.data(), k + 1, height, residual.data(), parts.data());
  }
  return components.count;
}

PYFASTSUB_END_KERNELS
