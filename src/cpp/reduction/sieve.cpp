#include "reduction/sieve.hpp"

#include <algorithm>
#include <utility>

#include "base/assert.hpp"

namespace pyfastsub {

Sieve::Sieve(const Problem& problem, const Subproblem& part, const Reduction& reduction,
             Scorer& scorer)
    : problem(problem),
      part(part),
      reduced(reduction.reduced()),
      margin_(reduction.margin()),
      scorer_(scorer),
      incumbents_(scorer.incumbents()),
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
  const int n_fixed = reduced.n_fixed();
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
  PYFASTSUB_ASSERT(places.size() < limits_.size());
  if (limits_[places.size()] == kClosed) {
    return;
  }
  Terms terms = reduced.fixed_terms;
  int n_columns = 0;
  for (const int place : places) {
    const auto start = std::ranges::upper_bound(reduced.starts, place) - 1;
    if (*start == place) {
      terms.push_back(reduced.terms[start - reduced.starts.begin()]);
      n_columns += start[1] - start[0];
    } else if (std::ranges::count(places, *start) == 0) {
      return;
    }
  }
  if (n_columns != places.size()) {
    return;
  }
  std::ranges::sort(terms);
  scorer_.consider(std::move(terms), reduced.n_fixed() + n_columns);
  refresh();
}

double Sieve::true_bound(double rss) const {
  return margin_.below(std::max(rss, 0.0) * reduced.fixed_rss);
}

}  // namespace pyfastsub
