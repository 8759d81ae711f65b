#include "search/sieve.hpp"

#include <algorithm>
#include <utility>

namespace pyfastsub {

void consider(const Problem& problem, Columns columns, LeastSquares& scorer,
              Incumbents& incumbents) {
  std::ranges::sort(columns);
  if (static_cast<double>(columns.size()) > problem.dimension || !problem.admits(columns) ||
      incumbents.holds(columns) || !incumbents.could_displace(columns)) {
    return;
  }
  scorer.fit(columns);
  if (scorer.rss() <= incumbents.limit(scorer.size()) && scorer.passes_rank_rule()) {
    incumbents.offer({std::move(columns), scorer.rss()});
  }
}

Sieve::Sieve(const Problem& problem, const Subproblem& part, const Reduction& reduction,
             LeastSquares& scorer, Incumbents& incumbents)
    : problem(problem),
      part(part),
      reduced(reduction.reduced()),
      margin_(reduction.margin()),
      scorer_(scorer),
      incumbents_(incumbents),
      limits_(reduced.n_free() + 1, kClosed) {
  refresh();
}

void Sieve::refresh() {
  constexpr double kSmallestResolvedRss = 1e-8;
  if (version_ == incumbents_.version()) {
    return;
  }
  version_ = incumbents_.version();
  unresolved_ = false;
  const int n_fixed = static_cast<int>(reduced.fixed.size());
  const double floor = margin_.below(margin_.full_rss);
  for (int size = std::min(largest_open(), reduced.n_free()); size >= 0; --size) {
    const double limit = std::min(incumbents_.limit(n_fixed + size), kUnlimited);
    if (part.open(n_fixed + size) && limit >= floor) {
      limits_[size] = std::min(margin_.above(limit) / reduced.fixed_rss, kUnlimited);
      unresolved_ |= limit < kSmallestResolvedRss * reduced.fixed_rss;
    } else {
      limits_[size] = kClosed;
    }
  }
}

void Sieve::offer(std::span<const int> places) {
  if (limits_[places.size()] == kClosed) {
    return;
  }
  Columns columns = reduced.fixed;
  for (const int place : places) {
    columns.push_back(reduced.free[place]);
  }
  consider(problem, std::move(columns), scorer_, incumbents_);
  refresh();
}

double Sieve::true_bound(double rss) const {
  return margin_.below(std::max(rss, 0.0) * reduced.fixed_rss);
}

}  // namespace pyfastsub
