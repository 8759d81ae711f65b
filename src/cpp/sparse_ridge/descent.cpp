#include "sparse_ridge/descent.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/numbers.hpp"

namespace pyfastsub {
namespace {

constexpr int kMostSteps = 6;  // that one extrapolation combines

using Weights = std::array<double, kMostSteps>;

// Solves gram * weights = 1, and scales them to add up to 1. False if it is singular.
bool solve_for_weights(std::array<Weights, kMostSteps>& gram, int count, Weights& weights) {
  weights.fill(1);
  for (int pivot = 0; pivot < count; ++pivot) {
    if (!(gram[pivot][pivot] > 0)) {
      return false;
    }
    for (int row = 0; row < count; ++row) {
      const double ratio = row == pivot ? 0 : gram[row][pivot] / gram[pivot][pivot];
      for (int column = pivot; column < count; ++column) {
        gram[row][column] -= ratio * gram[pivot][column];
      }
      weights[row] -= ratio * weights[pivot];
    }
  }
  double total = 0;
  for (int row = 0; row < count; ++row) {
    total += weights[row] /= gram[row][row];
  }
  for (double& weight : weights) {
    weight /= total;
  }
  return std::isfinite(total) && total > 0;
}

}  // namespace

RidgeDescent::RidgeDescent(const RidgeProblem& problem)
    : problem_(problem),
      values_(problem.n_columns()),
      residual_(problem.columns.stride()),
      pool_of_(problem.n_terms(), -1),
      is_whole_(problem.n_terms()),
      past_residuals_(kMostSteps + 1, problem.n_rows()) {}

void RidgeDescent::begin(const RidgeNode& node) {
  for (const int term : working_) {
    pool_of_[term] = -1;
  }
  for (const int column : columns_) {
    values_[column] = 0;
  }
  node_ = &node;
  working_.clear();
  columns_.clear();
  for (const int term : node.fixed) {
    std::ranges::copy(problem_.columns_of(term), std::back_inserter(columns_));
  }
  std::ranges::copy(problem_.y, residual_.begin());
  auto value = node.warm_values.begin();
  for (const int term : node.warm_terms) {
    if (node.choices[term] == Choice::kFree) {
      admit(term);
    }
    for (const int column : problem_.columns_of(term)) {
      move(column, node.choices[term] == Choice::kOut ? 0 : *value);
      ++value;
    }
  }
  loss_ = assign_shares();
}

void RidgeDescent::leave_warm_start(RidgeNode& node) const {
  node.warm_terms.clear();
  node.warm_values.clear();
  for (const int column : columns_) {
    if (const int term = problem_.term_of[column]; column == problem_.first_column(term)) {
      node.warm_terms.push_back(term);
    }
    node.warm_values.push_back(values_[column]);
  }
}

void RidgeDescent::admit(int term) {
  working_.push_back(term);
  std::ranges::copy(problem_.columns_of(term), std::back_inserter(columns_));
  pool_of_[term] = 1 + node_->group_of(term);
  is_whole_[term] = 0;
}

void RidgeDescent::dismiss_zeros() {
  std::erase_if(working_, [&](int term) {
    pool_of_[term] = magnitude(term) > 0 ? pool_of_[term] : -1;
    return !is_working(term);
  });
  std::erase_if(columns_, [&](int column) {
    const int term = problem_.term_of[column];
    return !is_working(term) && std::ranges::count(node_->fixed, term) == 0;
  });
}

double RidgeDescent::magnitude(int term) const {
  if (problem_.width(term) == 1) {
    return std::abs(values_[problem_.first_column(term)]);
  }
  double square = 0;
  for (const int column : problem_.columns_of(term)) {
    square += values_[column] * values_[column];
  }
  return std::sqrt(square / problem_.width(term));
}

double RidgeDescent::share(int term) const {
  const double size = magnitude(term);
  return size > 0 ? std::min(size / pools_[pool_in_use_[pool_of_[term]]].level(), 1.0) : 0;
}

double RidgeDescent::price(int term, int group) const {
  const double threshold = problem_.penalty * pools_[pool_in_use_[group + 1]].level();
  return threshold * threshold * problem_.width(term);
}

// Approaches the common pool's level from above. Each round finds the terms that are whole at it
// and the groups that must fill their own slot, and shares the other slots among the rest. Returns
// the sum of the whole terms' squared coefficients.
double RidgeDescent::find_level() {
  double unshared = 0;
  const int n_pools = static_cast<int>(pools_.size());
  double level = kInfinity;
  for (int round = 0; round <= node_->slots + n_pools; ++round) {
    Pool common{0, static_cast<double>(node_->slots)};
    for (int pool = 1; pool < n_pools; ++pool) {
      pool_in_use_[pool] = pools_[pool].mass <= level ? pool : 0;
      common.slots -= pool_in_use_[pool] > 0 ? 1 : 0;
    }
    unshared = 0;
    for (const int term : working_) {
      const double size = magnitude(term);
      const int width = problem_.width(term);
      is_whole_[term] = pool_in_use_[pool_of_[term]] == 0 && size > level ? 1 : 0;
      if (is_whole_[term] != 0) {
        common.slots -= width;
        unshared += width * size * size;
      } else if (pool_in_use_[pool_of_[term]] == 0) {
        common.mass += width * size;
      }
    }
    work += 15.0 * working_.size();
    common.slots = std::max(common.slots, 1e-9);
    pools_[0] = common;
    if (!(common.level() < level * (1 - 1e-9)) || common.mass == 0) {
      break;
    }
    level = common.level();
  }
  return unshared;
}

// Returns the loss.
double RidgeDescent::assign_shares() {
  pools_.assign(node_->groups.size() + 1, {});
  pool_in_use_.assign(pools_.size(), 0);
  for (const int term : working_) {
    pools_[pool_of_[term]].mass += pool_of_[term] > 0 ? magnitude(term) : 0;
  }
  double squares = find_level();
  for (int pool = 0; pool < pools_.size(); ++pool) {
    squares += pool_in_use_[pool] == pool ? pools_[pool].mass * pools_[pool].level() : 0;
  }
  for (const int term : node_->fixed) {
    for (const int column : problem_.columns_of(term)) {
      squares += values_[column] * values_[column];
    }
  }
  work += 300;
  return problem_.loops.dot(residual(), residual(), problem_.n_rows()) +
         (problem_.penalty * squares);
}

double RidgeDescent::descend(int n_sweeps) {
  n_sweeps = std::min(n_sweeps, kMostSteps);
  past_values_.reshape(kMostSteps + 2, static_cast<int>(columns_.size()));
  for (int step = 0; step < n_sweeps; ++step) {
    remember(step);
    sweep();
    loss_ = assign_shares();
  }
  if (n_sweeps > 2) {
    remember(n_sweeps);
    extrapolate(n_sweeps);
  }
  return loss_;
}

void RidgeDescent::sweep() {
  for (const int term : node_->fixed) {
    for (const int column : problem_.columns_of(term)) {
      update_fixed(column);
    }
  }
  for (const int term : working_) {
    update_free(term);
  }
  work += columns_.size() * (problem_.work_of_dot() + 80);
}

void RidgeDescent::update_fixed(int column) {
  const double square = problem_.squares[column];
  const double pull = problem_.loops.dot(problem_.columns[column], residual(), problem_.n_rows());
  move(column, (pull + (square * values_[column])) / (square + problem_.penalty));
}

// The penalty on a pool is penalty * mass^2 / slots, so the step is exact for a single column.
void RidgeDescent::update_free(int term) {
  const int first = problem_.first_column(term);
  const int width = problem_.width(term);
  const double curvature = problem_.curvature[term];
  const double penalty = problem_.penalty;
  step_.resize(std::max<std::size_t>(step_.size(), width));
  double square = 0;
  for (int place = 0; place < width; ++place) {
    step_[place] =
        (curvature * values_[first + place]) +
        problem_.loops.dot(problem_.columns[first + place], residual(), problem_.n_rows());
    square += step_[place] * step_[place];
  }
  const double pull = width == 1 ? std::abs(step_[0]) : std::sqrt(square / width);

  Pool& pool = pools_[pool_in_use_[pool_of_[term]]];
  if (is_whole_[term] != 0) {
    pool.slots += width;
  } else {
    pool.mass = std::max(pool.mass - (width * magnitude(term)), 0.0);
  }
  const double in_part = std::max((pull * pool.slots) - (penalty * pool.mass), 0.0) /
                         ((curvature * pool.slots) + (penalty * width));
  const double whole = pull / (curvature + penalty);
  is_whole_[term] = whole < in_part && pool.slots > width + 0.5 ? 1 : 0;
  const double size = std::min(in_part, whole);
  if (is_whole_[term] != 0) {
    pool.slots -= width;
  } else {
    pool.mass += width * size;
  }
  for (int place = 0; place < width; ++place) {
    move(first + place, size > 0 ? step_[place] * (size / pull) : 0);
  }
}

void RidgeDescent::move(int column, double value) {
  if (value != values_[column]) {
    problem_.loops.add(residual_.data(), static_cast<float>(values_[column] - value),
                       problem_.columns[column], problem_.n_rows());
    values_[column] = value;
    work += problem_.work_of_dot();
  }
}

void RidgeDescent::remember(int step) {
  for (int place = 0; place < columns_.size(); ++place) {
    past_values_[step][place] = values_[columns_[place]];
  }
  std::ranges::copy(residual_, past_residuals_[step]);
}

void RidgeDescent::set_values(const double* values) {
  for (int place = 0; place < columns_.size(); ++place) {
    move(columns_[place], values[place]);
  }
}

// Anderson's method: the combination of the last sweeps whose steps most nearly cancel. It is kept
// if it is better.
void RidgeDescent::extrapolate(int n_steps) {
  const int count = static_cast<int>(columns_.size());
  std::array<Weights, kMostSteps> gram{};
  for (int place = 0; place < count; ++place) {
    Weights steps{};
    for (int step = 0; step < n_steps; ++step) {
      steps[step] = past_values_[step + 1][place] - past_values_[step][place];
    }
    for (int row = 0; row < kMostSteps; ++row) {
      for (int column = 0; column < kMostSteps; ++column) {
        gram[row][column] += steps[row] * steps[column];
      }
    }
  }
  for (int step = 0; step < n_steps; ++step) {
    gram[step][step] *= 1 + 1e-8;
  }
  work += 1000 + (100.0 * count);
  Weights weights;
  if (!solve_for_weights(gram, n_steps, weights)) {
    return;
  }
  const double* last = past_values_[n_steps];
  double* mixed = past_values_[kMostSteps + 1];
  for (int place = 0; place < count; ++place) {
    double value = 0;
    for (int step = 0; step < n_steps; ++step) {
      value += weights[step] * past_values_[step + 1][place];
    }
    mixed[place] = value * last[place] > 0 ? value : 0;
  }
  set_values(mixed);
  if (const double loss = assign_shares(); loss < loss_) {
    loss_ = loss;
    return;
  }
  for (int place = 0; place < count; ++place) {
    values_[columns_[place]] = last[place];
  }
  std::copy_n(past_residuals_[n_steps], residual_.size(), residual_.begin());
  assign_shares();
}

}  // namespace pyfastsub
