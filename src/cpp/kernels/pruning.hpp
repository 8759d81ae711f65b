// The kernels that pruning.cpp compiles for each instruction set, each after those that it uses.

// clang-format off
#include "simd/floats.hpp"
#include "kernels/quadratic.hpp"
#include "kernels/small_subsets.hpp"
#include "kernels/node.hpp"
#include "kernels/scaled_node.hpp"
#include "kernels/perspective.hpp"
#include "kernels/branch_and_bound.hpp"
// clang-format on

inline void branch_and_bound(Sieve& sieve, Worker& worker) { BranchAndBound(sieve, worker).run(); }

inline void grow_small_subsets(Sieve& sieve, int max_rows, Worker& worker) {
  SubsetGrower(sieve, worker).run(max_rows);
}
