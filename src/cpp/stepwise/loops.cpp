#include "stepwise/loops.hpp"

#include <array>

#define PYFASTSUB_KERNEL "stepwise/loop_kernels.hpp"
#include "simd/for_each_target.hpp"

namespace pyfastsub {

Loops Loops::active() { return PYFASTSUB_DISPATCH(loops)(); }

}  // namespace pyfastsub
