// The path of penalties, with warm starts and screening.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "lasso/descent.hpp"
#include "lasso/lasso.hpp"
#include "lasso/updates.hpp"
#include "simd/arrays.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

// A penalty to fit, and the row that receives its coefficients, if any does.
struct Stop {
  double alpha;
  double* output;
  int iterations = 0;

  template <typename Updates>
  void visit(Descent<Updates>& descent, Index width) {
    iterations = descent.fit(alpha);
    if (output != nullptr) {
      std::copy_n(descent.coef().begin(), width, output);
    }
  }
};

// The smallest penalty at which every coefficient is 0.
inline double largest_alpha(const LassoProblem& problem, const Doubles& correlations) {
  double alpha = 0;
  for (Index j = 0; j < std::ssize(problem.l1); ++j) {
    alpha = std::max(alpha, std::fabs(correlations[j]) / problem.l1[j]);
  }
  return std::min(alpha, std::numeric_limits<double>::max());
}

// The requested penalties below `start`, with more between them wherever a warm start would be far.
inline std::vector<Stop> plan_stops(double start, std::span<const double> alphas, Index width,
                                    double* coefficients) {
  constexpr double kLongestStep = 0.8;
  constexpr double kRounding = 1e-13;
  std::vector<Stop> stops;
  double last = start;
  for (Index row = 0; row < std::ssize(alphas); ++row) {
    if (alphas[row] >= start * (1 - kRounding)) {
      continue;
    }
    while ((last *= kLongestStep) > std::max(alphas[row], std::numeric_limits<double>::min())) {
      stops.push_back({last, nullptr});
    }
    last = alphas[row];
    stops.push_back({last, coefficients + (row * width)});
  }
  return stops;
}

// Fits a few penalties on the columns that look likely to matter, then checks all the others
// against those fits in one pass. A column that was wrongly left out joins, and the fits from its
// penalty on are redone, so screening never changes the answer.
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
    latest_ = earlier_ = correlations_[0];
    latest_alpha_ = largest_alpha(problem, latest_);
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
      is_working_[j] = static_cast<char>(is_likely || missed[j] != 0 || descent_.coef()[j] != 0);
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
  Descent<ResidualUpdates> descent_;
  std::vector<char> is_working_;
  std::array<Doubles, kBatch> residuals_;
  std::array<Doubles, kBatch> correlations_;
  Doubles latest_;  // the correlations of the last two accepted fits
  Doubles earlier_;
  double latest_alpha_;
  double earlier_alpha_;
};

inline int solve_path(const LassoProblem& problem, std::span<const double> alphas,
                      double* coefficients) {
  const Index width = std::ssize(problem.l1);
  std::vector<Stop> stops;
  if (problem.height <= width) {
    ScreenedPath path(problem);
    stops = plan_stops(path.start(), alphas, width, coefficients);
    path.run(stops);
  } else {
    CovarianceUpdates updates(problem);
    Descent descent(problem, updates);
    const double start = largest_alpha(problem, updates.refreshed_correlations());
    stops = plan_stops(start, alphas, width, coefficients);
    for (Stop& stop : stops) {
      stop.visit(descent, width);
    }
  }
  int most_iterations = 1;
  for (const Stop& stop : stops) {
    most_iterations = std::max(most_iterations, stop.output == nullptr ? 0 : stop.iterations);
  }
  return most_iterations;
}

PYFASTSUB_END_KERNELS
