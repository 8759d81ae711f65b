#include "posi/posi.hpp"

#include <span>

#include "posi/walk.hpp"
#include "simd/target.hpp"

PYFASTSUB_EXPORT(walk_models)

#ifdef PYFASTSUB_ONCE
namespace pyfastsub {

double largest_cosines(const PosiProblem& problem, Budget budget, std::span<float> largest,
                       Heartbeat& heartbeat) {
  return PYFASTSUB_DISPATCH(walk_models)(problem, budget, largest, heartbeat);
}

}  // namespace pyfastsub
#endif
