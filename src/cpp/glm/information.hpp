// The inverse of X'WX for some columns, however nearly dependent they are under the weights.
//
// Cross-products would lose a column that is near the span of the others. So such a column is
// replaced by its residual, row by row, which gives a new *basis*. If that residual is rounding
// error, the column is *aliased*, and is left out for as long as it stays so.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "base/matrix.hpp"
#include "base/numbers.hpp"
#include "glm/products.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

class Information {
 public:
  explicit Information(int length) : length_(length) {}

  // Starts afresh, with these as the basis.
  void assign(std::vector<const double*> columns) {
    basis_ = std::move(columns);
    changes_.clear();
    noise_.assign(basis_.size(), 0);
    residuals_.resize(std::max(residuals_.size(), basis_.size()));
  }

  int size() const { return static_cast<int>(basis_.size()); }
  Runs basis() const { return basis_; }
  const std::vector<int>& aliased() const { return aliased_; }
  bool has_aliased() const { return !aliased_.empty(); }
  double work() const { return work_; }

  void invert(const double* weights) {
    constexpr int kMostRounds = 12;  // each gains at least three digits
    for (int round = 0; round < kMostRounds; ++round) {
      const std::vector<int> weak = sweep_all(weights);
      if (weak.empty() || round + 1 == kMostRounds) {
        aliased_.insert(aliased_.end(), weak.begin(), weak.end());
        break;
      }
      for (const int column : weak) {
        replace_by_residual(column);
      }
    }
    clear_aliased(inverse_);
  }

  // The same under weights that are positive in the same rows. False if that needs a new basis.
  bool invert_also(const double* weights, Matrix<double>& inverse) {
    const std::vector<double> squares = multiply_out(weights, inverse);
    for (const int column : clearest_first()) {
      if (std::ranges::count(aliased_, column) == 0) {
        if (inverse[column][column] <= 1e-3 * kWeakPivot * squares[column]) {
          return false;
        }
        sweep(inverse, size(), column);
      }
    }
    clear_aliased(inverse);
    return true;
  }

  // Minus the inverse, in the basis, with zeros for the aliased columns.
  const Matrix<double>& inverse() const { return inverse_; }

  // From products with the given columns to products with the basis.
  void to_basis(double* products) const {
    for (const Change& change : changes_) {
      products[change.column] -= dot(change.coefficients.data(), products, size());
    }
  }

  // From coefficients on the basis to coefficients on the given columns.
  void from_basis(double* coefficients) const {
    for (int index = static_cast<int>(changes_.size()) - 1; index >= 0; --index) {
      const Change& change = changes_[index];
      add(-coefficients[change.column], change.coefficients.data(), size(), coefficients);
    }
  }

  // The squares of those products with the basis that must be 0, since the column is aliased.
  double unattainable(const double* products) const {
    double total = 0;
    for (const int column : aliased_) {
      total += products[column] * products[column];
    }
    return total;
  }

 private:
  static constexpr double kWeakPivot = 1e-6;

  struct Change {
    int column;
    std::vector<double> coefficients;  // of what was taken from it
  };

  // Returns the diagonal.
  std::vector<double> multiply_out(const double* weights, Matrix<double>& products) {
    cross_products(basis_, weights, length_, products);
    work_ += size() * (size() + 8.0) * ((0.08 * length_) + (0.25 * size()) + 8);
    std::vector<double> squares(size());
    for (int column = 0; column < size(); ++column) {
      squares[column] = products[column][column];
    }
    return squares;
  }

  // Returns the columns that were too weak to sweep, but are not known to be aliased.
  std::vector<int> sweep_all(const double* weights) {
    squares_ = multiply_out(weights, inverse_);
    total_weight_ = std::reduce(weights, weights + length_);
    aliased_.clear();
    is_swept_.assign(size(), 0);
    std::vector<int> weak;
    for (const int column : clearest_first()) {
      // A pivot is known only to a share of the square.
      const double pivot = std::max(inverse_[column][column], 1e-9 * squares_[column]);
      if (pivot <= squared_noise_of_residual(column) * total_weight_) {
        aliased_.push_back(column);
      } else if (pivot < kWeakPivot * squares_[column]) {
        weak.push_back(column);
      } else {
        sweep(inverse_, size(), column);
        is_swept_[column] = 1;
      }
    }
    return weak;
  }

  // A residual keeps traces of what was taken from it, so it must be swept after those columns.
  std::vector<int> clearest_first() const {
    std::vector<int> order(size());
    std::iota(order.begin(), order.end(), 0);
    if (!changes_.empty()) {
      std::ranges::sort(order, {}, [&](int column) {
        const double noise = noise_[column];
        return std::pair(noise > 0 ? -squares_[column] / (noise * noise) : -kInfinity, column);
      });
    }
    return order;
  }

  // Per row, in what the swept columns leave of this one.
  double squared_noise_of_residual(int column) const {
    double total = noise_[column] * noise_[column];
    for (int other = 0; !changes_.empty() && other < size(); ++other) {
      const double inherited = is_swept_[other] != 0 ? inverse_[column][other] * noise_[other] : 0;
      total += inherited * inherited;
    }
    return total;
  }

  void replace_by_residual(int column) {
    constexpr double kRounding = 2e-14;
    Change change{column, std::vector<double>(size())};
    Doubles residual(basis_[column], basis_[column] + length_);
    double subtracted = squares_[column];
    for (int other = 0; other < size(); ++other) {
      if (is_swept_[other] != 0) {
        const double coefficient = change.coefficients[other] = inverse_[column][other];
        add(-coefficient, basis_[other], length_, residual.data());
        subtracted += coefficient * coefficient * squares_[other];
      }
    }
    const double noise = std::sqrt(squared_noise_of_residual(column) +
                                   (kRounding * kRounding * subtracted / total_weight_));
    work_ += 0.5 * size() * length_;
    residuals_[column] = std::move(residual);
    basis_[column] = residuals_[column].data();
    noise_[column] = noise;
    changes_.push_back(std::move(change));
  }

  void clear_aliased(Matrix<double>& inverse) const {
    for (const int column : aliased_) {
      for (int other = 0; other < size(); ++other) {
        inverse[column][other] = inverse[other][column] = 0;
      }
    }
  }

  int length_;
  std::vector<const double*> basis_;
  std::vector<Doubles> residuals_;  // per column, if it has been replaced
  std::vector<double> noise_;       // the same: the rounding error of a typical row
  std::vector<Change> changes_;
  std::vector<double> squares_;
  double total_weight_ = 0;
  std::vector<char> is_swept_;
  std::vector<int> aliased_;
  Matrix<double> inverse_;
  double work_ = 0;
};

// solution = inverse(X'WX) products, from what Information calls an inverse.
inline void solve_by(const Matrix<double>& inverse, int size, const double* products,
                     double* solution) {
  std::fill_n(solution, size, 0);
  for (int column = 0; column < size; ++column) {
    if (products[column] != 0) {
      add(-products[column], inverse[column], size, solution);
    }
  }
}

PYFASTSUB_END_KERNELS
