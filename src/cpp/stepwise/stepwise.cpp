#include "stepwise/stepwise.hpp"

#include <algorithm>

#include "stepwise/stepper.hpp"

namespace pyfastsub {

std::vector<Terms> stepwise_path(Stepper stepper, const Criterion& criterion, bool forward,
                                 bool swaps, int max_size) {
  if (!forward) {
    stepper.fill(criterion);
  }
  std::vector<Terms> path;
  do {
    if (swaps) {
      stepper.descend();
    }
    if (stepper.size() <= max_size) {
      path.push_back(stepper.model().terms);
    }
  } while (
      stepper.make(forward ? stepper.best_addition(criterion) : stepper.best_removal(criterion)));
  if (!forward) {
    std::ranges::reverse(path);
  }
  return path;
}

}  // namespace pyfastsub
