// Fits and searches logistic and Poisson models, with the instruction set that is active. The
// other headers in this folder, if they have kernels, are compiled once per set.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/heartbeat.hpp"
#include "glm/problem.hpp"
#include "tree/incumbents.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

using Poll = std::function<void()>;
// Of coefficients: the place of each, and its factor.
using Combination = std::vector<std::pair<int, double>>;

// Fits sets of terms. Of columns that are aliased, the later ones get 0.
class Fitter {
 public:
  virtual ~Fitter() = default;

  // A set gets the same bits whatever was fitted before it.
  virtual Estimate fit(Terms sorted) = 0;
  // Quicker for a model like the last, but its last bits depend on that one. Once the loss is
  // proven to be above `bar` it stops.
  virtual Estimate refit(Terms sorted, double bar) = 0;
  // In the last fit, the value and its variance; or nothing if that has none of these columns. The
  // variance of what separation leaves open is huge, but finite.
  virtual std::optional<std::pair<double, double>> estimate(const Combination& combination) = 0;
  virtual int size_of(const Terms& sorted) = 0;
  // So far, in the units of Worker::spend.
  virtual double work() const = 0;
};

// `poll` is called now and then.
std::unique_ptr<Fitter> make_fitter(const GlmProblem& problem, Poll poll);

// As `search` does for least squares. With `exhaustive`, every model is fitted.
Remainder search_glm(const GlmProblem& problem, bool exhaustive, std::vector<Subproblem> parts,
                     Budget budget, Incumbents& incumbents, Heartbeat& heartbeat);

}  // namespace pyfastsub
