#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/gray_factor.hpp"
#include "kernels/gray_walk.hpp"
#include "kernels/kernels.hpp"
#include "kernels/visitors.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

inline void walk_for_best(Sieve& sieve, Worker& worker) {
  BestVisitor visitor(sieve, worker);
  GrayWalk(visitor, worker).run();
  const Reduced& reduced = sieve.reduced;
  const double per_subset = terms_under_gray_step(reduced) > 12 ? 1 : 30;
  worker.spend(per_subset * std::exp2(reduced.n_terms()));
}

inline Tally walk_for_average(const Averaging& averaging, const Reduced& reduced, double scale,
                              Leaders& leaders, Worker& worker) {
  AverageVisitor visitor(averaging, reduced, scale, leaders);
  double work = 0;
  for (int term = 0; term < reduced.n_terms(); ++term) {
    const double n_later = reduced.n_free() - reduced.starts[term];
    work +=
        std::exp2(std::max(term - 3, 0)) * reduced.widths[term] * (70 + (8 * n_later * n_later));
  }
  worker.spend(work);
  return GrayWalk(visitor, worker).run();
}

inline Tally walk_for_shares(const Reduced& reduced, std::span<const double> factors,
                             Worker& worker) {
  ShareVisitor visitor(reduced, factors);
  return GrayWalk(visitor, worker).run();
}

inline void walk_for_spread(const Reduced& reduced, Spread& spread, Worker& worker) {
  SpreadVisitor visitor(reduced, spread);
  GrayWalk(visitor, worker).run();
  visitor.record_extremes();
}

PYFASTSUB_END_KERNELS

PYFASTSUB_EXPORT(walk_for_best)
PYFASTSUB_EXPORT(walk_for_average)
PYFASTSUB_EXPORT(walk_for_shares)
PYFASTSUB_EXPORT(walk_for_spread)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

int term_in_a_rule(const Problem& problem, const Subproblem& part, const Reduced& reduced) {
  // The walk knows no rules, so every term that a free one needs or bars must be decided first.
  for (const int term : reduced.terms) {
    const auto is_free = [&](int other) { return part.choices[other] == Choice::kFree; };
    if (problem.terms[term].is_bulky ||
        std::ranges::any_of(problem.rules.dependents(term), is_free) ||
        std::ranges::any_of(problem.rules.conflicts(term), is_free)) {
      return term;
    }
  }
  return -1;
}

int term_to_split_walk(const Problem& problem, const Subproblem& part, const Reduced& reduced) {
  if (const int term = term_in_a_rule(problem, part, reduced); term >= 0) {
    return term;
  }
  return reduced.n_terms() > terms_under_gray_step(reduced) + kGrayTerms ? reduced.terms.front()
                                                                         : -1;
}

void walk_for_best(Sieve& sieve, Worker& worker) {
  PYFASTSUB_DISPATCH(walk_for_best)(sieve, worker);
}

Tally walk_for_average(const Averaging& averaging, const Reduced& reduced, double scale,
                       Leaders& leaders, Worker& worker) {
  return PYFASTSUB_DISPATCH(walk_for_average)(averaging, reduced, scale, leaders, worker);
}

Tally walk_for_shares(const Reduced& reduced, std::span<const double> factors, Worker& worker) {
  return PYFASTSUB_DISPATCH(walk_for_shares)(reduced, factors, worker);
}

void walk_for_spread(const Reduced& reduced, Spread& spread, Worker& worker) {
  PYFASTSUB_DISPATCH(walk_for_spread)(reduced, spread, worker);
}

}  // namespace pyfastsub
#endif
