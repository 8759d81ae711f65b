// What a Stepper asks of a loss: the fit of a model, and of those one term away.
#pragma once

#include <functional>
#include <map>

#include "base/heartbeat.hpp"
#include "linear/problem.hpp"
#include "stepwise/sweep.hpp"
#include "stepwise/term_sweep.hpp"

namespace pyfastsub {

class Fits {
 public:
  virtual ~Fits() = default;

  virtual void go_to(const Choices& model) = 0;
  // `model` has had the term toggled already.
  virtual void toggle(const Choices& model, int term) = 0;

  virtual Outcome outcome() = 0;
  virtual Outcome after_toggling(const Choices& model, int term) = 0;
  // The sweep that holds the model, if there is one, to scan many swaps at once.
  virtual const TermSweep* sweep() const { return nullptr; }
  // So far, in the units of Worker::spend.
  virtual double work() const = 0;
};

// Those of least squares, by rank-one updates. `reversible` allows removals and swaps.
class SweptFits final : public Fits {
 public:
  SweptFits(const Problem& problem, bool reversible, Heartbeat& heartbeat);

  void go_to(const Choices& model) override { sweep_ = &sweep_for(model); }
  void toggle(const Choices& model, int term) override;
  Outcome outcome() override { return sweep_->outcome(); }
  Outcome after_toggling(const Choices& model, int term) override;
  const TermSweep* sweep() const override { return sweep_; }
  double work() const override;

 private:
  TermSweep& sweep_for(const Choices& model);

  const Problem& problem_;
  Heartbeat& heartbeat_;
  bool reversible_;
  std::map<Terms, TermSweep> sweeps_;  // by the bulky terms inside
  TermSweep* sweep_ = nullptr;
};

}  // namespace pyfastsub
