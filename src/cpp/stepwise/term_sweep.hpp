// A Sweep that whole terms enter and leave, aliased columns and all.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/heartbeat.hpp"
#include "linear/problem.hpp"
#include "stepwise/sweep.hpp"

namespace pyfastsub {

// Sweeping a bulky term would take the cube of its width at every step. So each set of them has a
// TermSweep of its own, from which they are projected out once. Only the other terms move.
class TermSweep {
 public:
  TermSweep(const Problem& problem, const Terms& bulky, bool reversible, Heartbeat& heartbeat);

  Outcome outcome() const { return {bulky_rank_ + sweep_.size(), sweep_.rss()}; }
  double work() const { return projection_work_ + sweep_.work(); }

  void toggle(int term);
  Outcome after_toggling(int term) const;
  // Toggles the terms on which it differs from this model.
  void follow(const Choices& model);

  // As Sweep::scan_swaps, among terms of one column. The leaving one must cost a rank.
  void scan_swaps(int leaving, double bar, const std::function<double(int, double)>& found) const;

 private:
  const Root& root_without(const Terms& bulky);

  const Problem& problem_;
  Heartbeat& heartbeat_;
  int bulky_rank_ = 0;
  double projection_work_ = 0;
  std::vector<Columns> columns_;  // per term, as the sweep numbers them
  std::vector<int> term_of_;      // per column of the sweep, or -1
  std::vector<double> values_;    // of the next, if there are bulky terms
  std::optional<Root> projected_;
  Sweep sweep_;
  std::vector<char> inside_;
  Columns aliased_;  // of the terms inside, and so not in the sweep
};

}  // namespace pyfastsub
