// Least squares on sets of terms.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/heartbeat.hpp"
#include "linear/least_squares.hpp"
#include "linear/problem.hpp"
#include "tree/model.hpp"

namespace pyfastsub {

// Given the `fit` of some `terms`, one of them that passes the filter and adds nothing to the span
// of the rest, or -1.
int find_idle_term(const Problem& problem, const Terms& terms, const LeastSquares& fit,
                   const std::function<bool(int)>& filter);

// Scores sets of terms. By fit(), a set gets the same bits whatever was scored before it.
class TermFit {
 public:
  explicit TermFit(const Problem& problem)
      : problem_(problem), fit_(problem.root, problem.is_full_rank()) {}

  Model fit(Terms sorted);
  // Quicker for a model like the last, but its last bits depend on that one.
  Model refit(Terms sorted);
  // Of the models that have this one's span, that with the earliest terms. Their computed losses
  // can differ by more than a tie allows.
  Model first_of_span(const Model& model);
  double work() const { return fit_.work(); }
  // Whether the set that was fitted last has a term that could leave at no loss.
  bool has_idle_term(const Terms& terms) const;

 private:
  const Problem& problem_;
  LeastSquares fit_;
};

// Fits each set of terms, and writes its coefficients to a row of `scaled`, which must start at 0.
// Of columns that are aliased, the later ones get 0.
std::vector<Model> fit_models(const Problem& problem, const std::vector<Terms>& sets,
                              std::span<double> scaled, Heartbeat& heartbeat);

}  // namespace pyfastsub
