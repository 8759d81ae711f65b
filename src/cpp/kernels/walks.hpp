// The kernels that walks.cpp compiles for each instruction set, each after those that it uses.

// clang-format off
#include "simd/elementary.hpp"
#include "kernels/gray_walk.hpp"
#include "kernels/visitors.hpp"
// clang-format on

inline void walk_for_best(Sieve& sieve, Worker& worker) {
  BestVisitor visitor(sieve, worker);
  GrayWalk(visitor, worker).run();
  const Reduced& reduced = sieve.reduced;
  const double per_subset = terms_under_gray_step(reduced) > 12 ? 1 : 30;
  worker.spend(per_subset * std::exp2(reduced.n_terms()));
}

inline Tally walk_for_average(const Reduced& reduced, double exponent,
                              std::span<const double> log_weights, Worker& worker) {
  AverageVisitor visitor(reduced, exponent, log_weights);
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
