#include "lasso/lasso.hpp"

#include <cstddef>
#include <span>

#include "lasso/path.hpp"
#include "simd/target.hpp"

PYFASTSUB_EXPORT(solve_path)
PYFASTSUB_EXPORT(refit_rows)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

int lasso_path(const LassoProblem& problem, std::span<const double> alphas, double* coefficients) {
  return PYFASTSUB_DISPATCH(solve_path)(problem, alphas, coefficients);
}

int refit_path(const LassoProblem& problem, std::ptrdiff_t count, double* coefficients) {
  return PYFASTSUB_DISPATCH(refit_rows)(problem, count, coefficients);
}

}  // namespace pyfastsub
#endif
