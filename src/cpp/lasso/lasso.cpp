#include "lasso/lasso.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/aligned.hpp"

#define PYFASTSUB_KERNEL "lasso/path.hpp"
#include "simd/for_each_target.hpp"

namespace pyfastsub {

int lasso_path(const LassoProblem& problem, std::span<const double> alphas, double* coefficients) {
  return PYFASTSUB_DISPATCH(solve_path)(problem, alphas, coefficients);
}

}  // namespace pyfastsub
