#include "search/scorer.hpp"

#include <algorithm>
#include <utility>

#include "stepwise/stepwise.hpp"

namespace pyfastsub {
namespace {

// Trying neighbours pays only in a long search, and takes at most this part of it.
constexpr double kSecondsBeforeNeighbours = 0.01;
constexpr double kShareForNeighbours = 0.05;

}  // namespace

Scorer::Scorer(const Problem& problem, const std::vector<int>& included, Incumbents& incumbents,
               Worker& worker)
    : problem_(problem),
      included_(included),
      incumbents_(incumbents),
      fit_(problem),
      heartbeat_([&worker](double /*share_left*/) { worker.poll(); }),
      next_neighbours_(kSecondsBeforeNeighbours) {}

void Scorer::consider(const Columns& columns) {
  if (!offer(columns)) {
    return;
  }
  if (const double start = heartbeat_.seconds(); start > next_neighbours_) {
    try_neighbours(columns);
    next_neighbours_ += (heartbeat_.seconds() - start) / kShareForNeighbours;
  }
}

bool Scorer::offer(Columns columns) {
  std::ranges::sort(columns);
  if (static_cast<double>(columns.size()) > problem_.dimension || !problem_.admits(columns) ||
      incumbents_.holds(columns) || !incumbents_.could_displace(columns)) {
    return false;
  }
  fit_.fit(columns);
  return fit_.rss() <= incumbents_.limit(fit_.size()) && fit_.passes_rank_rule() &&
         incumbents_.offer({std::move(columns), fit_.rss()});
}

// A better model of one size often leads to better ones of the sizes around it, long before the
// tree gets there. They prune for every thread.
void Scorer::try_neighbours(const Columns& columns) {
  for (const bool upwards : {true, false}) {
    Stepper stepper(problem_, included_, true, heartbeat_);
    stepper.add_terms(problem_.terms_of(columns));
    while (upwards ? stepper.add_best(incumbents_.max_size()) : stepper.remove_worst()) {
      stepper.descend();
      if (!offer(stepper.columns())) {
        break;
      }
    }
  }
}

}  // namespace pyfastsub
