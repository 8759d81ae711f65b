#include "kernels/branch_and_bound.hpp"
#include "kernels/kernels.hpp"
#include "kernels/small_subsets.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

inline void branch_and_bound(Sieve& sieve, Worker& worker) { BranchAndBound(sieve, worker).run(); }

inline void grow_small_subsets(Sieve& sieve, int max_rows, Worker& worker) {
  SubsetGrower(sieve, worker).run(max_rows);
}

PYFASTSUB_END_KERNELS

PYFASTSUB_EXPORT(branch_and_bound)
PYFASTSUB_EXPORT(grow_small_subsets)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

void branch_and_bound(Sieve& sieve, Worker& worker) {
  PYFASTSUB_DISPATCH(branch_and_bound)(sieve, worker);
}

void grow_small_subsets(Sieve& sieve, int max_rows, Worker& worker) {
  PYFASTSUB_DISPATCH(grow_small_subsets)(sieve, max_rows, worker);
}

}  // namespace pyfastsub
#endif
