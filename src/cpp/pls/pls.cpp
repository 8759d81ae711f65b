#include "pls/pls.hpp"

#include <cstddef>

#include "pls/components.hpp"
#include "pls/row_kernels.hpp"
#include "simd/target.hpp"

PYFASTSUB_EXPORT(find_components)
PYFASTSUB_EXPORT(multiply_row_kernels)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

std::ptrdiff_t pls_components(const PlsProblem& problem, const PlsComponents& components) {
  return PYFASTSUB_DISPATCH(find_components)(problem, components);
}

void row_kernel_products(const RowKernels& problem, double* products) {
  PYFASTSUB_DISPATCH(multiply_row_kernels)(problem, products);
}

}  // namespace pyfastsub
#endif
