// The path of penalties, with warm starts and screening.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "lasso/descent.hpp"
#include "lasso/group_descent.hpp"
#include "lasso/lasso.hpp"
#include "lasso/sparse_descent.hpp"
#include "lasso/updates.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

// The least ratio of a penalty to the one that it starts from.
constexpr double kScreenedStep = 0.8;
constexpr double kTallStep = 0.5;
constexpr double kSparseStep = 0.3;

// A penalty to fit, and the row that receives its coefficients, if any does.
struct Stop {
  double alpha;
  double* output;
  int iterations = 0;

  template <typename Solver>
  void visit(Solver& descent, Index width) {
    iterations = descent.fit(alpha);
    if (output != nullptr) {
      std::copy_n(descent.coef().begin(), width, output);
    }
  }
};

// Turns each correlation into one whose size is to be held against the column's l1.
inline void measure(const LassoProblem& problem, Doubles& correlations) {
  for (Index j = 0; problem.positive && j < std::ssize(correlations); ++j) {
    correlations[j] = std::max(correlations[j], 0.0);
  }
  for (Index g = 0; g + 1 < std::ssize(problem.groups); ++g) {
    const Index size = problem.groups[g + 1] - problem.groups[g];
    double* run = &correlations[problem.groups[g]];
    std::fill_n(run, size, std::sqrt(dot(run, run, size)));
  }
}

// The smallest penalty at which every coefficient is 0, if every column has an l1.
inline double largest_alpha(const LassoProblem& problem, Doubles correlations) {
  measure(problem, correlations);
  double alpha = 0;
  for (Index j = 0; j < std::ssize(problem.l1); ++j) {
    alpha = std::max(alpha, problem.l1[j] > 0 ? std::fabs(correlations[j]) / problem.l1[j] : 0);
  }
  return std::min(alpha, std::numeric_limits<double>::max());
}

// The requested penalties at which anything enters, with more between them wherever the next is
// under `longest_step` times the last, so that a warm start would be far.
inline std::vector<Stop> plan_stops(const LassoProblem& problem, double start,
                                    std::span<const double> alphas, double* coefficients,
                                    double longest_step) {
  constexpr double kRounding = 1e-13;
  constexpr double kNearZero = 1e-6;
  const bool has_free = *std::ranges::min_element(problem.l1) == 0;
  std::vector<Stop> stops;
  double last = start;
  for (Index row = 0; row < std::ssize(alphas); ++row) {
    if (alphas[row] >= start * (1 - kRounding) && !has_free) {
      continue;
    }
    const double goal = alphas[row] > 0 ? alphas[row] : kNearZero * start;
    while ((last *= longest_step) > std::max(goal, std::numeric_limits<double>::min())) {
      stops.push_back({last, nullptr});
    }
    last = std::min(alphas[row], start);
    stops.push_back({alphas[row], coefficients + (row * std::ssize(problem.l1))});
  }
  return stops;
}

inline int most_iterations(const std::vector<Stop>& stops) {
  int most = 1;
  for (const Stop& stop : stops) {
    most = std::max(most, stop.output == nullptr ? 0 : stop.iterations);
  }
  return most;
}

// Fits a few penalties on the columns that look likely to matter, then checks all the others
// against those fits in one pass. A column that was wrongly left out joins, and the fits from its
// penalty on are redone, so screening never changes the answer.
template <typename Solver>
class ScreenedPath {
 public:
  explicit ScreenedPath(const LassoProblem& problem)
      : problem_(problem),
        width_(std::ssize(problem.l1)),
        updates_(problem),
        descent_(problem, updates_),
        is_working_(width_) {
    residuals_.fill(updates_.residual());
    updates_.correlate_all(residuals_, correlations_);
    latest_alpha_ = largest_alpha(problem, correlations_[0]);
    measure(problem, correlations_[0]);
    latest_ = earlier_ = correlations_[0];
    earlier_alpha_ = 2 * latest_alpha_;
  }

  double start() const { return latest_alpha_; }

  void run(std::span<Stop> stops) {
    std::vector<char> missed(width_);
    while (!stops.empty()) {
      const auto batch = stops.first(std::min(batch_length(), stops.size()));
      screen(batch.back().alpha, missed);
      for (std::size_t k = 0; k < batch.size(); ++k) {
        batch[k].visit(descent_, width_);
        residuals_[k] = updates_.residual();
      }
      updates_.correlate_all(residuals_, correlations_);
      std::size_t accepted = 0;
      bool is_sound = true;
      for (std::size_t k = 0; k < batch.size(); ++k) {
        measure(problem_, correlations_[k]);
        is_sound &= !mark_missed(batch[k].alpha, correlations_[k], missed);
        if (is_sound) {
          remember(batch[k].alpha, correlations_[k]);
          ++accepted;
        }
      }
      if (is_sound) {
        std::ranges::fill(missed, 0);
      }
      stops = stops.subspan(accepted);
    }
  }

 private:
  static constexpr std::size_t kBatch = 8;

  // With many columns active, a fit that must be redone costs more than the pass that it saves.
  std::size_t batch_length() const {
    return std::clamp<std::size_t>(width_ / (2 * (descent_.active().size() + 1)), 2, kBatch);
  }

  // Correlations are piecewise linear in alpha, so the last two fits predict them.
  void screen(double alpha, const std::vector<char>& missed) {
    constexpr double kMargin = 0.85;
    const double reach = (latest_alpha_ - alpha) / (earlier_alpha_ - latest_alpha_);
    Indices working;
    for (Index j = 0; j < width_; ++j) {
      const double predicted = latest_[j] + (reach * (latest_[j] - earlier_[j]));
      const bool is_likely = std::fabs(predicted) > kMargin * alpha * problem_.l1[j];
      is_working_[j] = static_cast<char>(is_likely || missed[j] != 0 || descent_.is_active(j));
      if (is_working_[j] != 0) {
        working.push_back(j);
      }
    }
    updates_.set_working(std::move(working));
  }

  bool mark_missed(double alpha, const Doubles& correlations, std::vector<char>& missed) const {
    bool any = false;
    const double noise = descent_.noise();
    for (Index j = 0; j < width_; ++j) {
      if (std::fabs(correlations[j]) > (alpha * problem_.l1[j]) + noise && is_working_[j] == 0) {
        missed[j] = 1;
        any = true;
      }
    }
    return any;
  }

  void remember(double alpha, Doubles& correlations) {
    earlier_.swap(latest_);
    latest_.swap(correlations);
    earlier_alpha_ = latest_alpha_;
    latest_alpha_ = alpha;
  }

  const LassoProblem& problem_;
  Index width_;
  ResidualUpdates updates_;
  Solver descent_;
  std::vector<char> is_working_;
  std::array<Doubles, kBatch> residuals_;
  std::array<Doubles, kBatch> correlations_;
  Doubles latest_;  // the correlations of the last two accepted fits
  Doubles earlier_;
  double latest_alpha_;
  double earlier_alpha_;
};

template <template <typename> typename Solver>
int solve_dense(const LassoProblem& problem, std::span<const double> alphas, double* coefficients) {
  const Index width = std::ssize(problem.l1);
  std::vector<Stop> stops;
  if (problem.height <= width) {
    ScreenedPath<Solver<ResidualUpdates>> path(problem);
    stops = plan_stops(problem, path.start(), alphas, coefficients, kScreenedStep);
    path.run(stops);
  } else {
    CovarianceUpdates updates(problem);
    Solver<CovarianceUpdates> descent(problem, updates);
    const double start = largest_alpha(problem, updates.refreshed_correlations());
    stops = plan_stops(problem, start, alphas, coefficients, kTallStep);
    for (Stop& stop : stops) {
      stop.visit(descent, width);
    }
  }
  return most_iterations(stops);
}

template <typename T>
int solve_sparse(const LassoProblem& problem, std::span<const double> alphas,
                 double* coefficients) {
  SparseDescent<T> descent(problem);
  const double start = largest_alpha(problem, descent.correlations());
  std::vector<Stop> stops = plan_stops(problem, start, alphas, coefficients, kSparseStep);
  for (auto stop = stops.begin(); stop != stops.end();) {
    if (stop->output == nullptr) {
      descent.approach(stop++->alpha);
      continue;
    }
    Stop& first = *stop;
    Doubles batch;
    while (stop != stops.end() && stop->output != nullptr && batch.size() < kFits<T>) {
      batch.push_back(stop++->alpha);
    }
    first.iterations = descent.fit(batch, first.output);
  }
  return most_iterations(stops);
}

// Lanes pay for themselves from this many sparse fits on.
constexpr Index kFewestInLanes = 3;

inline int solve_path(const LassoProblem& problem, std::span<const double> alphas,
                      double* coefficients) {
  if (problem.matrix == nullptr) {
    return std::ssize(alphas) < kFewestInLanes ? solve_sparse<double>(problem, alphas, coefficients)
                                               : solve_sparse<Vec>(problem, alphas, coefficients);
  }
  return problem.groups.empty() ? solve_dense<Descent>(problem, alphas, coefficients)
                                : solve_dense<GroupDescent>(problem, alphas, coefficients);
}

// Columns may be too nearly dependent for any number of rounds to settle, so a few have to do.
template <typename Updates>
int refit_dense(LassoProblem problem, Index count, double* coefficients) {
  problem.max_iterations = 30;
  const Index width = std::ssize(problem.l1);
  Updates updates(problem);
  Descent descent(problem, updates);
  for (double* row = coefficients; row != coefficients + (count * width); row += width) {
    Indices used;
    for (Index j = 0; j < width; ++j) {
      if (row[j] != 0) {
        used.push_back(j);
      }
    }
    descent.restart(used, row);
    Stop{0, row}.visit(descent, width);
  }
  return 1;
}

template <typename T>
int refit_sparse(const LassoProblem& problem, Index count, double* coefficients) {
  SparseDescent<T> descent(problem);
  int most = 1;
  for (Index row = 0; row < count; row += kFits<T>) {
    double* rows = coefficients + (row * std::ssize(problem.l1));
    most = std::max(most, descent.refit(std::min(kFits<T>, count - row), rows));
  }
  return most;
}

inline int refit_rows(const LassoProblem& problem, Index count, double* coefficients) {
  if (problem.matrix == nullptr) {
    return count < kFewestInLanes ? refit_sparse<double>(problem, count, coefficients)
                                  : refit_sparse<Vec>(problem, count, coefficients);
  }
  return problem.height <= std::ssize(problem.l1)
             ? refit_dense<ResidualUpdates>(problem, count, coefficients)
             : refit_dense<CovarianceUpdates>(problem, count, coefficients);
}

PYFASTSUB_END_KERNELS
