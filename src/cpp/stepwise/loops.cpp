#include "stepwise/loops.hpp"

#include "simd/target.hpp"
#include "stepwise/loop_kernels.hpp"

PYFASTSUB_EXPORT(loops)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

Loops Loops::active() { return PYFASTSUB_DISPATCH(loops)(); }

}  // namespace pyfastsub
#endif
