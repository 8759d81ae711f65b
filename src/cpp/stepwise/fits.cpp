#include "stepwise/fits.hpp"

#include <algorithm>

namespace pyfastsub {

SweptFits::SweptFits(const Problem& problem, bool reversible, Heartbeat& heartbeat)
    : problem_(problem),
      heartbeat_(heartbeat),
      reversible_(reversible || problem.may_overlap ||
                  std::ranges::any_of(problem.terms, &Term::is_bulky)) {}

TermSweep& SweptFits::sweep_for(const Choices& model) {
  Terms bulky = terms_in(model);
  std::erase_if(bulky, [&](int term) { return !problem_.terms[term].is_bulky; });
  TermSweep& sweep =
      sweeps_.try_emplace(bulky, problem_, bulky, reversible_, heartbeat_).first->second;
  sweep.follow(model);
  return sweep;
}

void SweptFits::toggle(const Choices& model, int term) {
  if (problem_.terms[term].is_bulky) {
    go_to(model);
  } else {
    sweep_->toggle(term);
  }
}

Outcome SweptFits::after_toggling(const Choices& model, int term) {
  if (!problem_.terms[term].is_bulky) {
    return sweep_->after_toggling(term);
  }
  Choices other = model;
  flip(other[term]);
  return sweep_for(other).outcome();
}

double SweptFits::work() const {
  double total = 0;
  for (const auto& [bulky, sweep] : sweeps_) {
    total += sweep.work();
  }
  return total;
}

}  // namespace pyfastsub
