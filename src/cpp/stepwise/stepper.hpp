// A model that moves by whole terms, keeps to the rules, and sheds terms that others make idle.
#pragma once

#include <functional>
#include <memory>

#include "base/heartbeat.hpp"
#include "linear/problem.hpp"
#include "stepwise/fits.hpp"
#include "tree/model.hpp"

namespace pyfastsub {

// Scores that differ by less than this share are tied, and the earlier term is favoured.
constexpr double kTie = 1e-11;

struct Move {
  using Filter = std::function<bool(const Move&)>;

  // Becomes the other move if that is better, and passes the filter.
  void consider(const Move& other, const Filter& filter) {
    if (other.score < score * (1 - kTie) && (!filter || filter(other))) {
      *this = other;
    }
  }

  bool exists() const { return leaving >= 0 || entering >= 0; }

  int leaving = -1;
  int entering = -1;
  double score = kInfinity;  // afterwards
};

class Stepper {
 public:
  using Filter = Move::Filter;

  // Starts from the included terms.
  Stepper(const Problem& problem, std::unique_ptr<Fits> fits);
  // By least squares.
  Stepper(const Problem& problem, bool reversible, Heartbeat& heartbeat)
      : Stepper(problem, std::make_unique<SweptFits>(problem, reversible, heartbeat)) {}

  Model model() const { return {terms_in(choices_), size(), rss()}; }
  int size() const { return fits_->outcome().size; }
  double rss() const { return fits_->outcome().rss; }
  double work() const { return fits_->work(); }

  // The move of each kind that leaves the lowest score, if it passes the filter and beats `best`.
  // Unless `any_width`, a term is swapped only for one of its own width.
  Move best_addition(const Criterion& criterion, Move best = {}, const Filter& filter = {});
  Move best_removal(const Criterion& criterion, Move best = {}, const Filter& filter = {});
  Move best_swap(const Criterion& criterion, bool any_width, Move best = {},
                 const Filter& filter = {});

  bool make(const Move& move);  // false if there is no such move
  void go_to(const Terms& terms);
  // Adds every term that adds to the span, and then ends each conflict by the best removal.
  void fill(const Criterion& criterion);

  // Makes the best swap that keeps the size, for as long as that lowers the RSS.
  void descend();
  // The same for a score, by additions, removals and, if wanted, swaps.
  void descend(const Criterion& criterion, bool swaps = true);

 private:
  void toggle(int term);
  Outcome after_toggling(int term) { return fits_->after_toggling(choices_, term); }
  Move best_replacement(const Criterion& criterion, int leaving, const Terms& rivals, Move best,
                        const Filter& filter);
  Terms idle_needs();
  void shed_idle_terms();
  double score_of(const Criterion& criterion, Outcome outcome) const;
  void descend_by(const Criterion& criterion, const std::function<Move(Move)>& find);

  const Problem& problem_;
  const Rules& rules_;
  std::unique_ptr<Fits> fits_;
  Choices choices_;
};

template <class AnyStepper>
Move best_move(AnyStepper& stepper, const Criterion& criterion, Move best,
               const Move::Filter& filter = {}) {
  best = stepper.best_addition(criterion, stepper.best_removal(criterion, best, filter), filter);
  return stepper.best_swap(criterion, true, best, filter);
}

}  // namespace pyfastsub
