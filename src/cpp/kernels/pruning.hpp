// The kernels that pruning.cpp compiles for each instruction set, each after those that it uses.

// clang-format off
#include "simd/floats.hpp"
#include "simd/sixteen.hpp"
#include "kernels/quadratic.hpp"
#include "kernels/small_subsets.hpp"
#include "kernels/extensions.hpp"
#include "kernels/block.hpp"
#include "kernels/node.hpp"
#include "kernels/scaled_node.hpp"
#include "kernels/perspective.hpp"
#include "kernels/patterns.hpp"
#include "kernels/block_newton.hpp"
#include "kernels/block_tuner.hpp"
#include "kernels/block_sweep.hpp"
#include "kernels/block_scaling.hpp"
#include "kernels/block_grouping.hpp"
#include "kernels/block_advisor.hpp"
#include "kernels/block_bound.hpp"
#include "kernels/branch_and_bound.hpp"
// clang-format on

inline void branch_and_bound(Sieve& sieve, Worker& worker) { BranchAndBound(sieve, worker).run(); }

inline void grow_small_subsets(Sieve& sieve, int max_rows, Worker& worker) {
  SubsetGrower(sieve, worker).run(max_rows);
}
