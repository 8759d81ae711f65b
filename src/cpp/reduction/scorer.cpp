#include "reduction/scorer.hpp"

#include <utility>

namespace pyfastsub {

void Scorer::consider(Terms terms, int size) {
  constexpr double kWorkPerOffer = 3000;
  worker_.spend(kWorkPerOffer);
  if (!problem_.rules.admits(terms) || incumbents_.holds(terms) ||
      !incumbents_.could_displace(terms, size)) {
    return;
  }
  const double before = fit_.work();
  Model model = fit_.fit(std::move(terms));
  worker_.spend(fit_.work() - before);
  if (model.size <= size && model.loss <= incumbents_.limit(model.size) &&
      !fit_.has_idle_term(model.terms)) {
    incumbents_.offer(std::move(model));
  }
}

}  // namespace pyfastsub
