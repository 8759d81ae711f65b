// A least-squares model that columns can enter and leave in any order, by orthogonal steps alone.
//
// Every column of [X y] is kept in a basis whose first coordinates, the inside, span the model. A
// column enters by one reflection of the outside, after which a coordinate moves in. It leaves by
// one of the inside, along its dual: the vector whose product with y is its coefficient.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "averaging/sampler.hpp"
#include "base/matrix.hpp"
#include "kernels/averages.hpp"
#include "linear/idle_terms.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

class RotatingFit final : public Position {
 public:
  explicit RotatingFit(const Averaging& averaging)
      : averaging_(averaging),
        problem_(averaging.problem),
        root_(problem_.root),
        y_(root_.response),
        max_size_(averaging.weighting.max_size()),
        idle_terms_(problem_),
        duals_(max_size_, max_size_),
        normal_(1, root_.n_rows),
        slot_of_(y_ + 1, -1) {
    for (const Term& term : problem_.terms) {
      used_.insert(used_.end(), term.columns.begin(), term.columns.end());
      has_empty_term_ |= term.columns.empty();
    }
    used_.push_back(y_);
    refit({});
  }

  int width(int term) const override { return problem_.terms[term].width(); }
  double work() const override { return work_ + idle_terms_.work(); }

  double attempt(const Flips& move, const Choices& after) override {
    list_columns(move, after);
    const bool is_single = dropped_.size() + offered_.size() == 1;
    if (!(is_single && attempt_quickly()) && !attempt_fully()) {
      return -kInfinity;
    }
    // Columns that are independent of a model make none of its terms idle.
    const bool only_adds = move.leaving.empty() && next_spares_.size() == spares_.size();
    const bool may_have_idle = has_empty_term_ || (!next_spares_.empty() && !only_adds);
    if (may_have_idle && idle_terms_.any_in(after)) {
      return -kInfinity;
    }
    return averaging_.weighting.of_fit(next_size(), next_rss_);
  }

  void accept() override {
    // The duals of near duplicates are huge, and what is left of one when the other goes is noise.
    constexpr double kLargestVariance = 1e8;
    constexpr int kStepsPerRefit = 1000;
    const auto is_unsafe = [&](int column) { return variance_of(column) > kLargestVariance; };
    if (n_steps_ > kStepsPerRefit + size() || std::ranges::any_of(dropped_, is_unsafe)) {
      Columns kept = basis_;
      std::erase_if(kept, [&](int column) { return std::ranges::count(dropped_, column) > 0; });
      refit(kept);
    } else {
      for (const int column : dropped_) {
        drop(column);
      }
    }
    for (const int column : added_) {
      add(column);
    }
    spares_ = next_spares_;
    measure();
  }

  void record(std::vector<Moments>& estimates) override {
    while (prefer_earlier_columns()) {
    }
    averaging_.estimands.express(basis_, listed_, loadings_);
    scratch_.reset(static_cast<int>(listed_.size()), size());
    for (const auto& [row, slot, factor] : loadings_) {
      subtract(-factor, duals_[slot], scratch_[row], size());
    }
    const double noise = error_variance(size(), rss_);
    for (int row = 0; row < listed_.size(); ++row) {
      const double own = row == 0 ? averaging_.estimands.intercept_variance : 0;
      estimates[listed_[row]].add({0, 1, dot(scratch_[row], inside_[y_], size()),
                                   noise * (own + dot(scratch_[row], scratch_[row], size()))});
    }
  }

  void record_entering(const Moments& weight, std::vector<Moments>& estimates) override {
    const int count = static_cast<int>(added_.size());
    std::vector<double> dual(count);
    for (int index = 0; index < count && added_[index] < averaging_.estimands.n_design(); ++index) {
      double value = 0;
      double variance = 0;
      for (int later = index; later < count; ++later) {
        const double* column = triangle_[later];
        double rest = later == index ? 1 : 0;
        for (int between = index; between < later; ++between) {
          rest -= dual[between] * column[between];
        }
        dual[later] = rest / column[later];
        value += dual[later] * explained_[later];
        variance += dual[later] * dual[later];
      }
      estimates[added_[index]].add(
          weight.with(value, error_variance(next_size(), next_rss_) * variance));
    }
    work_ += (100 + (0.5 * count * count)) * count;
  }

 private:
  int size() const { return static_cast<int>(basis_.size()); }
  int n_outside() const { return root_.n_rows - size(); }
  int next_size() const { return size() + static_cast<int>(added_.size() - dropped_.size()); }
  double error_variance(int size, double rss) const {
    return rss > kPerfectFit ? rss / (root_.freedom - size) : 0;
  }

  // Vectors are zero from their length to the end of their last block.
  static int padded(int length) { return (length + kLanes - 1) / kLanes * kLanes; }

  double dot(const double* left, const double* right, int length) {
    Vec even{};
    Vec odd{};
    int at = 0;
    for (; at + kLanes < length; at += 2 * kLanes) {
      even += load(left + at) * load(right + at);
      odd += load(left + at + kLanes) * load(right + at + kLanes);
    }
    if (at < length) {
      even += load(left + at) * load(right + at);
    }
    work_ += 15 + (length / 3.0);
    return folded<1>(even + odd, 0);
  }

  void subtract(double multiple, const double* vector, double* from, int length) {
    for (int at = 0; at < length; at += kLanes) {
      store(from + at, load(from + at) - (multiple * load(vector + at)));
    }
    work_ += 10 + (length / 3.0);
  }

  // Takes from `vector` its part along a unit vector, and returns that part's length.
  double remove(const double* unit, double* vector, int length) {
    const double part = dot(unit, vector, length);
    subtract(part, unit, vector, length);
    return part;
  }

  static void scale(double factor, double* vector, int length) {
    for (int at = 0; at < length; at += kLanes) {
      store(vector + at, factor * load(vector + at));
    }
  }

  double variance_of(int column) {
    return dot(duals_[slot_of_[column]], duals_[slot_of_[column]], size());
  }

  void refit(const Columns& columns) {
    inside_.reset(y_ + 1, max_size_);
    outside_.reset(y_ + 1, root_.n_rows);
    for (int row = 0; row < root_.n_rows; ++row) {
      for (const int column : used_) {
        outside_[column][row] = root_.row(row)[column];
      }
    }
    work_ += 6.0 * root_.n_rows * used_.size();
    basis_.clear();
    std::ranges::fill(slot_of_, -1);
    for (const int column : columns) {
      add(column);
    }
    n_steps_ = 0;
    measure();
  }

  void measure() {
    rss_ = dot(outside_[y_], outside_[y_], n_outside());
    if (!problem_.is_full_rank()) {
      // What rounding leaves of an aliased column grows with its coefficients on the others.
      constexpr double kLargest = 1e-14;
      double inflation = 1;
      for (const int column : basis_) {
        inflation += variance_of(column);
      }
      least_square_ = std::min(16 * kRankTolerance * kRankTolerance * inflation, kLargest);
    }
  }

  // Prepares the reflection that turns this vector to its last coordinate.
  void aim(const double* vector, int length) {
    double* normal = normal_[0];
    std::copy_n(vector, padded(length), normal);
    const double norm = std::sqrt(dot(normal, normal, length));
    normal[length - 1] += std::copysign(norm, normal[length - 1]);
    strength_ = 1 / (norm * std::abs(normal[length - 1]));
    ++n_steps_;
  }

  // Reflects a vector, and takes off its last coordinate.
  double reflect_and_pop(double* vector, int length) {
    subtract(strength_ * dot(normal_[0], vector, length), normal_[0], vector, length);
    return std::exchange(vector[length - 1], 0);
  }

  void add(int entering) {
    const int last = size();
    aim(outside_[entering], n_outside());
    for (const int column : used_) {
      if (slot_of_[column] < 0) {
        inside_[column][last] = reflect_and_pop(outside_[column], n_outside());
      }
    }
    std::fill_n(outside_[entering], n_outside(), 0);
    const double reciprocal = 1 / inside_[entering][last];
    for (int slot = 0; slot < last; ++slot) {
      duals_[slot][last] = -dot(duals_[slot], inside_[entering], last) * reciprocal;
    }
    std::fill_n(duals_[last], duals_.stride(), 0);
    duals_[last][last] = reciprocal;
    slot_of_[entering] = last;
    basis_.push_back(entering);
  }

  void drop(int leaving) {
    const int slot = std::exchange(slot_of_[leaving], -1);
    aim(duals_[slot], size());
    for (const int column : used_) {
      const double freed = reflect_and_pop(inside_[column], size());
      outside_[column][n_outside()] = slot_of_[column] < 0 ? freed : 0;
    }
    for (int other = 0; other < size(); ++other) {
      reflect_and_pop(duals_[other], size());
    }
    if (slot < size() - 1) {
      std::copy_n(duals_[size() - 1], duals_.stride(), duals_[slot]);
      basis_[slot] = basis_.back();
      slot_of_[basis_[slot]] = slot;
    }
    basis_.pop_back();
  }

  // Of aliased columns the later get no estimate. Says whether it had to exchange any.
  bool prefer_earlier_columns() {
    constexpr double kNegligibleCoefficient = 1e-7;
    bool has_exchanged = false;
    for (int& spare : spares_) {
      int latest = -1;
      explained_.resize(size());
      for (int slot = 0; slot < size(); ++slot) {
        explained_[slot] = dot(duals_[slot], inside_[spare], size());
        const double least = kNegligibleCoefficient + (1e-14 * variance_of(basis_[slot]));
        if (std::abs(explained_[slot]) > least &&
            basis_[slot] > (latest < 0 ? spare : basis_[latest])) {
          latest = slot;
        }
      }
      if (latest >= 0) {
        scale(1 / explained_[latest], duals_[latest], size());
        for (int slot = 0; slot < size(); ++slot) {
          subtract(slot == latest ? 0 : explained_[slot], duals_[latest], duals_[slot], size());
        }
        std::fill_n(outside_[spare], n_outside(), 0);
        std::swap(slot_of_[spare], slot_of_[basis_[latest]]);
        std::swap(spare, basis_[latest]);
        has_exchanged = true;
      }
    }
    return has_exchanged;
  }

  void list_columns(const Flips& move, const Choices& after) {
    dropped_.clear();
    offered_.clear();
    added_.clear();
    next_spares_.clear();
    for (const int term : move.leaving) {
      for (const int column : problem_.terms[term].columns) {
        if (slot_of_[column] >= 0) {
          dropped_.push_back(column);
        }
      }
    }
    for (const int spare : spares_) {
      if (after[problem_.term_of[spare]] == Choice::kIn) {
        (dropped_.empty() ? next_spares_ : offered_).push_back(spare);
      }
    }
    for (const int term : move.entering) {
      for (const int column : problem_.terms[term].columns) {
        offered_.push_back(column);
      }
    }
  }

  // For one column. Fails where the difference would lose digits.
  bool attempt_quickly() {
    if (offered_.empty()) {
      const double coefficient = dot(duals_[slot_of_[dropped_[0]]], inside_[y_], size());
      next_rss_ = rss_ + (coefficient * coefficient / variance_of(dropped_[0]));
      return true;
    }
    const double* column = outside_[offered_[0]];
    const double square = dot(column, column, n_outside());
    if (square <= least_square_ || size() == max_size_) {
      return false;
    }
    triangle_.reshape(1, 1);
    triangle_[0][0] = std::sqrt(square);
    explained_.assign(1, dot(column, outside_[y_], n_outside()) / triangle_[0][0]);
    next_rss_ = rss_ - (explained_[0] * explained_[0]);
    if (next_rss_ < 1e-3 * rss_) {
      return false;
    }
    added_.push_back(offered_[0]);
    return true;
  }

  // Gram-Schmidt, first on the duals that leave and then on what that leaves of the columns
  // offered. Fails if the model is too large.
  bool attempt_fully() {
    const int n_dropped = static_cast<int>(dropped_.size());
    freed_.reshape(n_dropped, size());
    for (int index = 0; index < n_dropped; ++index) {
      std::copy_n(duals_[slot_of_[dropped_[index]]], padded(size()), freed_[index]);
      for (int earlier = 0; earlier < index; ++earlier) {
        remove(freed_[earlier], freed_[index], size());
      }
      scale(1 / std::sqrt(dot(freed_[index], freed_[index], size())), freed_[index], size());
    }
    const int length = padded(n_outside()) + n_dropped;
    const auto write_residual = [&](int column, double* residual) {
      std::copy_n(outside_[column], padded(n_outside()), residual);
      std::fill(residual + padded(n_outside()), residual + padded(length), 0);
      for (int index = 0; index < n_dropped; ++index) {
        residual[padded(n_outside()) + index] = dot(freed_[index], inside_[column], size());
      }
    };
    const int most = std::min<int>(offered_.size(), max_size_ + 1);
    scratch_.reshape(most + 1, length);
    triangle_.reshape(most, most);
    explained_.clear();
    double* response = scratch_[most];
    write_residual(y_, response);
    for (const int column : offered_) {
      const int index = static_cast<int>(added_.size());
      double* residual = scratch_[index];
      write_residual(column, residual);
      for (int earlier = 0; earlier < index; ++earlier) {
        triangle_[index][earlier] = remove(scratch_[earlier], residual, length);
      }
      const double square = dot(residual, residual, length);
      if (square <= least_square_) {
        next_spares_.push_back(column);
        continue;
      }
      added_.push_back(column);
      if (next_size() > max_size_) {
        return false;
      }
      triangle_[index][index] = std::sqrt(square);
      scale(1 / triangle_[index][index], residual, length);
      explained_.push_back(remove(residual, response, length));
    }
    next_rss_ = dot(response, response, length);
    work_ += 100.0 * (1 + offered_.size() + dropped_.size());
    return true;
  }

  const Averaging& averaging_;
  const Problem& problem_;
  const Root& root_;
  int y_;
  int max_size_;
  Columns used_;  // by any term, and y
  bool has_empty_term_ = false;
  IdleTerms idle_terms_;

  Matrix<double> inside_;  // per column, like the next
  Matrix<double> outside_;
  Matrix<double> duals_;  // per slot of the basis
  Matrix<double> normal_;
  double strength_ = 0;
  Columns basis_;
  Columns spares_;            // the model's aliased columns
  std::vector<int> slot_of_;  // per column, or -1
  double rss_ = 1;
  double least_square_ = 0;  // a column with no more outside is aliased
  int n_steps_ = 0;          // since the last refit
  double work_ = 0;

  // The last attempt.
  Columns dropped_;
  Columns offered_;
  Columns added_;
  Columns next_spares_;
  double next_rss_ = 1;
  Matrix<double> triangle_;        // row i is column i of the added columns' factor
  std::vector<double> explained_;  // y's coordinates along them

  Matrix<double> freed_;  // scratch, like all that follows
  Matrix<double> scratch_;
  std::vector<int> listed_;
  std::vector<Estimands::Loading> loadings_;
};

PYFASTSUB_END_KERNELS
