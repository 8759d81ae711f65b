#include "search/walk_plan.hpp"

#include <algorithm>

namespace pyfastsub {

bool has_idle_term(const Problem& problem, const Subproblem& part, const Reduction& reduction) {
  const auto may_leave = [&](int term) { return problem.rules.may_leave(part.choices, term); };
  return reduction.idle_term(may_leave) >= 0;
}

int term_that_needs_idle_one(const Problem& problem, const Subproblem& part,
                             const Reduction& reduction) {
  const auto dependent = [&](int term, Choice choice) {
    const Terms& dependents = problem.rules.dependents(term);
    const auto found =
        std::ranges::find(dependents, choice, [&](int t) { return part.choices[t]; });
    return found == dependents.end() ? -1 : *found;
  };
  const int idle = reduction.idle_term([&](int term) {
    return dependent(term, Choice::kIn) < 0 && dependent(term, Choice::kFree) >= 0;
  });
  return idle < 0 ? -1 : dependent(idle, Choice::kFree);
}

int empty_or_bulky_term(const Problem& problem, const Reduced& reduced) {
  const auto found = std::ranges::find_if(reduced.terms, [&](int term) {
    return problem.terms[term].columns.empty() || problem.terms[term].is_bulky;
  });
  return found == reduced.terms.end() ? -1 : *found;
}

int ill_conditioned_term(Reduction& reduction) {
  // No subset is scored again here, so the walk gets only sub-problems in which cross-products lose
  // at most this factor in accuracy.
  constexpr double kLargestLoss = 1e6;

  const Reduced& reduced = reduction.reduced();
  const Conditioning conditioning = reduction.fit_free(kLargestLoss);
  if (conditioning.n_dependent > 0) {
    return conditioning.term_to_blame;
  }
  const bool fits_too_well = reduction.fit().rss() * kLargestLoss < reduced.fixed_rss;
  return reduced.n_free() > 0 && fits_too_well ? reduction.strongest_term() : -1;
}

}  // namespace pyfastsub
