#include "linear/basis.hpp"

#include <algorithm>

#include "linear/least_squares.hpp"

namespace pyfastsub {

Basis Basis::of(const Root& root, const Columns& candidates, Heartbeat& heartbeat) {
  Basis basis;
  LeastSquares fit(root);
  fit.expect(candidates);
  for (const int column : candidates) {
    if (fit.size() >= root.dimension) {
      basis.is_wide = true;  // All further columns depend on these, which says nothing about them.
      break;
    }
    heartbeat.beat();
    if (!fit.offer(column)) {
      basis.dependencies.push_back({column, fit.sources_of(column)});
    }
  }
  basis.columns = fit.columns();
  basis.rss = fit.rss();
  for (const double variance : fit.variances()) {
    basis.largest_variance = std::max(basis.largest_variance, variance);
  }
  return basis;
}

}  // namespace pyfastsub
