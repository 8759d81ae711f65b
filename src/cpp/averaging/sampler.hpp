// Markov chains over the models that the rules allow, for any loss.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "averaging/totals.hpp"
#include "base/heartbeat.hpp"
#include "tree/rules.hpp"

namespace pyfastsub {

struct Flips {
  Terms leaving;
  Terms entering;
};

// A fitted model that moves can change: all that a chain knows of the loss. It starts with no
// terms.
class Position {
 public:
  virtual ~Position() = default;

  // -criterion / 2 of the model `after` the move, or minus infinity if that is no model.
  virtual double attempt(const Flips& move, const Choices& after) = 0;
  // Makes the move that was last attempted.
  virtual void accept() = 0;

  // Adds the model's estimates, with a weight of 1.
  virtual void record(std::vector<Moments>& estimates) = 0;
  // Adds those for the columns that the last attempt brought in, with this weight.
  virtual void record_entering(const Moments& weight, std::vector<Moments>& estimates) = 0;

  virtual int width(int term) const = 0;
  // So far, in the units of Worker::spend.
  virtual double work() const = 0;
};

// What a chain runs on. `log_odds` has each term's prior.
struct Landscape {
  Position& position;
  const Rules& rules;
  const std::vector<double>& log_odds;
};

// Sets of terms to flip at once, where one at a time would pass through much lighter models.
struct Shortcuts {
  std::vector<Terms> swaps;  // pairs that stand in for each other
  std::vector<Terms> jumps;  // the differences between peaks
};

struct Survey {
  std::vector<Leaders::Entry> peaks;  // models that no single flip improves
  std::vector<Terms> swaps;
  double work = 0;
};

// Climbs from random models, in which each term has this `density`, for about this much work.
Survey survey(const Landscape& landscape, double density, std::uint64_t seed, double work,
              Heartbeat& heartbeat);

struct Stretch {
  Terms last;
  // Per term, the mean probability of being in given the others, and the number of those taken.
  std::vector<double> inclusion;
  std::vector<double> n_looks;
  Totals visited;  // the model after each sweep, with a weight of 1
  Totals nearby;   // models with one more term, for estimates that visits are too rare to give
  // The weight is the mean probability that a sweep ends at the landmark, and so the landmark's
  // own.
  Moments landmark;
  double work = 0;
};

// Runs a chain from `start`. The totals begin as `blank`.
Stretch sample(const Landscape& landscape, const Shortcuts& shortcuts, const Terms& start,
               const Terms& landmark, int n_sweeps, std::uint64_t seed, const Totals& blank,
               Heartbeat& heartbeat);

}  // namespace pyfastsub
