#include "lasso/lasso.hpp"

#include <span>

#include "lasso/path.hpp"
#include "simd/target.hpp"

PYFASTSUB_EXPORT(solve_path)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

int lasso_path(const LassoProblem& problem, std::span<const double> alphas, double* coefficients) {
  return PYFASTSUB_DISPATCH(solve_path)(problem, alphas, coefficients);
}

}  // namespace pyfastsub
#endif
