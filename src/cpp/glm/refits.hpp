// Lets a Stepper move through logistic or Poisson models, by fitting each that it asks about.
#pragma once

#include <memory>
#include <optional>

#include "base/heartbeat.hpp"
#include "glm/glm.hpp"
#include "glm/problem.hpp"
#include "stepwise/fits.hpp"

namespace pyfastsub {

class Refits final : public Fits {
 public:
  Refits(const GlmProblem& problem, Heartbeat& heartbeat)
      : fitter_(make_fitter(problem, [&heartbeat] { heartbeat.beat(); })) {}

  void go_to(const Choices& model) override {
    terms_ = terms_in(model);
    outcome_.reset();
  }

  void toggle(const Choices& model, int /*term*/) override { go_to(model); }

  Outcome outcome() override { return outcome_ ? *outcome_ : outcome_.emplace(of(terms_)); }

  Outcome after_toggling(const Choices& model, int term) override {
    Choices other = model;
    flip(other[term]);
    const Terms terms = terms_in(other);
    // A further term leaves a perfect fit as it is.
    return other[term] == Choice::kIn && outcome().rss == 0 ? Outcome{fitter_->size_of(terms), 0}
                                                            : of(terms);
  }

  double work() const override { return fitter_->work(); }

 private:
  Outcome of(const Terms& terms) {
    const Model model = fitter_->refit(terms, kInfinity).model;
    return {model.size, model.loss};
  }

  std::unique_ptr<Fitter> fitter_;
  Terms terms_;
  std::optional<Outcome> outcome_;
};

}  // namespace pyfastsub
