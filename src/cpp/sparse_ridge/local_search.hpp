// Good models of every size, for the exact search to start from.
#pragma once

#include <map>
#include <optional>
#include <random>
#include <vector>

#include "base/heartbeat.hpp"
#include "sparse_ridge/extensions.hpp"
#include "sparse_ridge/problem.hpp"
#include "tree/model.hpp"

namespace pyfastsub {

// Each call stops early once its work or its seconds are spent.
class RidgeLocalSearch {
 public:
  // The `focus` is the size that improve() works on.
  RidgeLocalSearch(const RidgeProblem& problem, int max_size, int focus);

  // Adds the best term to each size's model, and then drops and swaps terms while that helps.
  void start(double work, double seconds, Heartbeat& heartbeat);
  // Again and again, bars a few of the best model's terms and finds the way back without them.
  void improve(double work, double seconds, Heartbeat& heartbeat);
  // Swaps terms of this model, which has the size in focus, while that helps.
  Model polish(Terms terms, Heartbeat& heartbeat);

  std::vector<Model> models() const;  // the best of each size that was reached

 private:
  struct Held {
    Model model;
    Terms entered;  // its terms in the order of their entry, which lets fits share a prefix
    bool is_grown = false;
    bool is_shrunk = false;
  };
  using Ladder = std::vector<std::optional<Held>>;  // per size

  void allow(double work, double seconds, Heartbeat& heartbeat);
  bool is_spent() const { return work_left_ < 0 || heartbeat_->seconds() > seconds_; }
  void restart_from(Terms terms);
  void descend(int smallest, int largest);
  bool grow(int size);
  bool shrink(int size);
  Terms without(Terms terms, int leaving) const;
  void extend(const Terms& base);
  double likely_gain(int term) const;
  void offer(Terms terms, double likely_loss);

  const RidgeProblem& problem_;
  int focus_;
  RidgeExtensions extensions_;
  Ladder best_;
  Terms barred_;
  std::map<Terms, double> losses_;  // of the sets that were fitted
  std::minstd_rand random_;
  Heartbeat* heartbeat_ = nullptr;
  double work_left_ = 0;
  double seconds_ = 0;
};

}  // namespace pyfastsub
