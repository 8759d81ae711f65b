// Good models of every size, fast: a greedy start, and then tabu search for as long as is wanted.
// The same calls always give the same models.
#pragma once

#include <functional>
#include <optional>
#include <random>
#include <vector>

#include "base/heartbeat.hpp"
#include "linear/problem.hpp"
#include "linear/term_fit.hpp"
#include "stepwise/column_stepper.hpp"
#include "stepwise/stepper.hpp"
#include "tree/model.hpp"

namespace pyfastsub {

class LocalSearch {
 public:
  // Keeps the best model of each size up to `max_size`. With a `criterion`, it spends its effort on
  // the sizes that may win. `problem` must outlive this.
  LocalSearch(const Problem& problem, int max_size, std::optional<Criterion> criterion);

  // Forward and then backward selection, with best-swap descent at each step. It leaves out the
  // descents once half the work or time is gone, and once all is, it goes only as far as the first
  // size that the criterion allows. Work is in the units of Worker::spend.
  void start(double work, double seconds, Heartbeat& heartbeat);
  // Goes on for about this much work, or for this long, over all sizes or those that may win.
  void improve(double work, double seconds, bool all_sizes, Heartbeat& heartbeat);

  // Scored by QR, smallest first.
  std::vector<Model> models(Heartbeat& heartbeat);

 private:
  int max_size() const { return static_cast<int>(records_.size()) - 1; }
  const Model& winner() const;
  bool could_win(int size) const;
  bool is_worth_growing(int size) const;
  template <class AnyStepper>
  void note(const AnyStepper& stepper);
  template <class AnyStepper>
  void wander(AnyStepper& stepper, const Criterion& criterion, bool keeps_size, int n_steps);
  template <class AnyStepper>
  void make_passes(AnyStepper& stepper, bool all_sizes, const std::function<bool()>& may_go_on);

  const Problem& problem_;
  std::optional<Criterion> criterion_;
  Criterion stepping_;  // ranks steps that add or remove terms of different widths
  // Per size: the best by a stepper's figures, and the best that QR has confirmed.
  std::vector<Model> records_;
  std::vector<Model> confirmed_;
  std::optional<CrossProducts> products_;
  double best_score_ = kInfinity;
  TermFit scorer_;
  std::minstd_rand random_;
  int n_passes_ = 0;
};

// The model that no added, dropped or swapped term improves, reached from this one.
Model polish(const Problem& problem, const Terms& terms, const Criterion& criterion,
             Heartbeat& heartbeat);

}  // namespace pyfastsub
