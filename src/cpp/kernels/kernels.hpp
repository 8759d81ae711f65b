// The vector kernels of the search. Each solves one reduced sub-problem, with the instruction set
// that is active. The other headers in this folder are compiled once per set.
#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "kernels/averages.hpp"
#include "reduction/reduction.hpp"
#include "reduction/sieve.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

// Needs a well-conditioned, triangular reduction.
void branch_and_bound(Sieve& sieve, Worker& worker);

// Scores every subset of the open sizes, from the empty one upwards. Needs only a projection.
// Holds at most about `max_rows` rows of cross-products, which must be all for sizes above two.
void grow_small_subsets(Sieve& sieve, int max_rows, Worker& worker);

// The Gray-code walks visit every subset of the free terms. They need a well-conditioned,
// triangular reduction for which this gives -1; otherwise branch on the term that it gives.
int term_to_split_walk(const Problem& problem, const Subproblem& part, const Reduced& reduced);
// The part of that which is owed to rules and bulky terms, and not to the number of terms.
int term_in_a_rule(const Problem& problem, const Subproblem& part, const Reduced& reduced);

// Throws WalkAbandoned if a limit falls too near zero to filter by, or if time runs out among many
// ties, each of which takes a QR to score.
void walk_for_best(Sieve& sieve, Worker& worker);
struct WalkAbandoned : std::exception {};

// Sums over the subsets, each counted with its weight.
struct Tally {
  double weight = 0;
  std::vector<double> inclusion;  // per term

  // Only for an average: of the error variance s^2, the coefficients b, and b b' + s^2 (X'X)^-1.
  double noise = 0;
  std::vector<double> coefficients;
  Matrix<double> products;
};

// The weights are over exp(scale), and are cut off where their logarithm passes this either way.
constexpr double kWalkRange = 250;

// Takes at most terms_under_gray_step() terms.
Tally walk_for_average(const Averaging& averaging, const Reduced& reduced, double scale,
                       Leaders& leaders, Worker& worker);

// Weights of R^2 * factors[number of free terms].
Tally walk_for_shares(const Reduced& reduced, std::span<const double> factors, Worker& worker);

// How RSS is spread at each size, in equal bins from `floor` to 1.
struct Spread {
  double floor = 0;
  int n_bins = 0;
  std::vector<std::int64_t> counts;  // [size * n_bins + bin]
  std::vector<double> lowest;        // per size
  std::vector<double> highest;
};

void walk_for_spread(const Reduced& reduced, Spread& spread, Worker& worker);

}  // namespace pyfastsub
