// What stands between the fast kernels and the incumbents. A kernel only filters: it offers each
// subset that might reach its limit, and the sieve passes it on to be scored by QR.
#pragma once

#include <span>
#include <vector>

#include "reduction/reduction.hpp"
#include "reduction/scorer.hpp"
#include "tree/incumbents.hpp"
#include "tree/subproblem.hpp"

namespace pyfastsub {

// Kernels count only free columns in a size, and measure RSS as a share of the fixed columns' RSS.
class Sieve {
 public:
  // Limits lie between these, since kernels cannot do arithmetic on infinities.
  static constexpr double kClosed = -1;
  static constexpr double kUnlimited = 2;

  Sieve(const Problem& problem, const Subproblem& part, const Reduction& reduction, Scorer& scorer);

  // Subsets of this size must be offered if their RSS may be below this.
  double limit(int size) const { return limits_[size]; }
  int largest_open() const { return part.largest_open() - reduced.n_fixed(); }
  // Whether some limit is so near zero that cross-products cannot tell the models there apart.
  bool unresolved() const { return unresolved_; }

  // Whether only the first of the models that share a span can matter.
  bool wants_first_of_ties() const {
    return incumbents_.goal().n_best == 1 && problem.has_plain_twins();
  }

  // Catches up with the incumbents.
  void refresh();
  int version() const { return version_; }

  // Takes places in Reduced::free, and ignores them unless they make up whole terms.
  void offer(std::span<const int> places);

  // A lower bound on the true RSS, from one that a kernel computed.
  double true_bound(double rss) const;

  const Problem& problem;
  const Subproblem& part;
  const Reduced& reduced;

 private:
  const Margin& margin_;
  Scorer& scorer_;
  const Incumbents& incumbents_;
  std::vector<double> limits_;
  int version_ = -1;
  bool unresolved_ = false;
};

}  // namespace pyfastsub
