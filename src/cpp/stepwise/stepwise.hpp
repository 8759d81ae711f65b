// Greedy selection: the stepwise methods, and the first incumbents of the exact search.
#pragma once

#include <vector>

#include "base/heartbeat.hpp"
#include "base/least_squares.hpp"
#include "base/problem.hpp"
#include "stepwise/sweep.hpp"

namespace pyfastsub {

// A model that moves by whole terms, and keeps to the hierarchy and the rank rule.
class Stepper {
 public:
  // Starts from the `included` terms, which never leave. `reversible` allows removals and swaps.
  Stepper(const Problem& problem, const std::vector<int>& included, bool reversible,
          Heartbeat& heartbeat);

  const Columns& columns() const { return sweep_.columns(); }
  int size() const { return static_cast<int>(columns().size()); }

  // Each takes the step that leaves the lowest AIC, and returns false if there is none to take.
  bool add_best(int max_size);
  bool remove_worst();

  // Adds those that are not in yet. They must form a model with the rest.
  void add_terms(const std::vector<int>& terms);
  // Adds every term that can enter.
  void fill();

  // Exchanges terms of equal width, the best exchange first, for as long as that lowers the RSS.
  void descend();

 private:
  struct Swap {
    int leaving = -1;
    int entering = -1;
    double rss;
  };

  bool may_enter(int term, int leaving = -1) const;
  bool may_leave(int term) const;
  bool keeps_rank(int entering, int leaving = -1);
  void toggle(int term);
  double aic_after(int term) const;
  void find_column_swap(int leaving, Swap& best);
  void find_wide_swap(int leaving, Swap& best);

  const Problem& problem_;
  Heartbeat& heartbeat_;
  Sweep sweep_;
  LeastSquares judge_;
  std::vector<char> inside_;
  std::vector<char> included_;
};

// One model per step, smallest first. Each lists the columns that it shares with the one before it
// first, so that fitting them in turn costs one factorisation.
std::vector<Columns> stepwise_path(const Problem& problem, const std::vector<int>& included,
                                   bool forward, bool swaps, int max_size, Heartbeat& heartbeat);

}  // namespace pyfastsub
