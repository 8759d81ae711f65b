#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "kernels/kernels.hpp"
#include "tree/sizes.hpp"

#define PYFASTSUB_KERNEL "kernels/pruning.hpp"
#include "simd/for_each_target.hpp"

namespace pyfastsub {

void branch_and_bound(Sieve& sieve, Worker& worker) {
  PYFASTSUB_DISPATCH(branch_and_bound)(sieve, worker);
}

void grow_small_subsets(Sieve& sieve, int max_rows, Worker& worker) {
  PYFASTSUB_DISPATCH(grow_small_subsets)(sieve, max_rows, worker);
}

}  // namespace pyfastsub
