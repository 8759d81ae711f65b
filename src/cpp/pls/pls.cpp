#include "pls/pls.hpp"

#include <cstddef>

#include "pls/components.hpp"
#include "simd/target.hpp"

PYFASTSUB_EXPORT(find_components)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

std::ptrdiff_t pls_components(const PlsProblem& problem, const PlsComponents& components) {
  return PYFASTSUB_DISPATCH(find_components)(problem, components);
}

}  // namespace pyfastsub
#endif
