#include <algorithm>
#include <array>
#include <functional>
#include <numbers>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/gray_factor.hpp"
#include "kernels/kernels.hpp"

namespace pyfastsub {
namespace {

constexpr int kTailColumns = 6;  // unrolled in the search for the best
constexpr int kGrayTerms = 4;    // in one walk, which keeps it to a few milliseconds

// Enough to hide the cost of a step. Subsets that end in wide terms take much longer each.
int terms_under_gray_step(const Reduced& reduced) {
  const bool plain_tail =
      reduced.n_terms() >= kTailColumns &&
      reduced.n_free() - reduced.starts[reduced.n_terms() - kTailColumns] == kTailColumns;
  return plain_tail ? 20 : 12;
}

}  // namespace
}  // namespace pyfastsub

#define PYFASTSUB_KERNEL "kernels/walks.hpp"
#include "simd/for_each_target.hpp"

namespace pyfastsub {

int term_to_split_walk(const Problem& problem, const Subproblem& part, const Reduced& reduced) {
  // The walk knows no hierarchy, so every term that a free one needs must be decided first.
  for (const int term : reduced.terms) {
    const auto is_free = [&](int dependent) { return part.choices[dependent] == Choice::kFree; };
    if (problem.terms[term].is_bulky ||
        std::ranges::any_of(problem.rules.dependents(term), is_free)) {
      return term;
    }
  }
  return reduced.n_terms() > terms_under_gray_step(reduced) + kGrayTerms ? reduced.terms.front()
                                                                         : -1;
}

void walk_for_best(Sieve& sieve, Worker& worker) {
  PYFASTSUB_DISPATCH(walk_for_best)(sieve, worker);
}

Tally walk_for_average(const Reduced& reduced, double exponent, std::span<const double> log_weights,
                       Worker& worker) {
  return PYFASTSUB_DISPATCH(walk_for_average)(reduced, exponent, log_weights, worker);
}

Tally walk_for_shares(const Reduced& reduced, std::span<const double> factors, Worker& worker) {
  return PYFASTSUB_DISPATCH(walk_for_shares)(reduced, factors, worker);
}

void walk_for_spread(const Reduced& reduced, Spread& spread, Worker& worker) {
  PYFASTSUB_DISPATCH(walk_for_spread)(reduced, spread, worker);
}

}  // namespace pyfastsub
