#include "linear/householder.hpp"

#include "linear/householder_kernels.hpp"
#include "simd/target.hpp"

PYFASTSUB_EXPORT(householder)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

Householder Householder::active() { return PYFASTSUB_DISPATCH(householder)(); }

}  // namespace pyfastsub
#endif
