#include "linear/householder.hpp"

#include <array>

#define PYFASTSUB_KERNEL "linear/householder_kernels.hpp"
#include "simd/for_each_target.hpp"

namespace pyfastsub {

Householder Householder::active() { return PYFASTSUB_DISPATCH(householder)(); }

}  // namespace pyfastsub
