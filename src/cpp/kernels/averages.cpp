#include "kernels/averages.hpp"

#include "kernels/growth.hpp"
#include "kernels/rotating_fit.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

inline void grow_for_average(const Averaging& averaging, const Subproblem& part,
                             const Reduced& reduced, LeastSquares& fit, Totals& totals,
                             Worker& worker) {
  Growth(averaging, part, reduced, fit, totals, worker).run();
}

inline std::unique_ptr<Position> least_squares_position(const Averaging& averaging) {
  return std::make_unique<RotatingFit>(averaging);
}

PYFASTSUB_END_KERNELS

PYFASTSUB_EXPORT(grow_for_average)
PYFASTSUB_EXPORT(least_squares_position)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

void grow_for_average(const Averaging& averaging, const Subproblem& part, const Reduced& reduced,
                      LeastSquares& fit, Totals& totals, Worker& worker) {
  PYFASTSUB_DISPATCH(grow_for_average)(averaging, part, reduced, fit, totals, worker);
}

std::unique_ptr<Position> least_squares_position(const Averaging& averaging) {
  return PYFASTSUB_DISPATCH(least_squares_position)(averaging);
}

}  // namespace pyfastsub
#endif
