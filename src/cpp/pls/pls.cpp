#include "pls/pls.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#define PYFASTSUB_KERNEL "pls/components.hpp"
#include "simd/for_each_target.hpp"

namespace pyfastsub {

std::ptrdiff_t pls_components(const PlsProblem& problem, const PlsComponents& components) {
  return PYFASTSUB_DISPATCH(find_components)(problem, components);
}

}  // namespace pyfastsub
