// The best models so far, and from them the loss that a model of each size has to reach.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <queue>
#include <set>
#include <vector>

#include "tree/model.hpp"

namespace pyfastsub {

// What a search has to prove.
struct Goal {
  int n_best;
  // For each size that is searched: models with a larger loss are of no interest.
  std::vector<double> ceiling;
  // If given, only the n_best models by this criterion, over all sizes, are.
  std::optional<Criterion> criterion;
};

// Models are ordered by their loss rounded to 38 bits, and then by their terms: the one that holds
// the first term in which they differ comes first. The order is total, so the best do not depend on
// the order in which they were found. Safe across threads.
class Incumbents {
 public:
  explicit Incumbents(Goal goal);

  const Goal& goal() const { return goal_; }
  int max_size() const { return static_cast<int>(limits_.size()) - 1; }

  bool offer(Model model);  // says whether it was taken
  bool holds(const Terms& terms) const;
  // False if the models of this size have the least loss that any can, and all come before these
  // sorted terms.
  bool could_displace(const Terms& terms, int size, double least_loss = 0) const;

  // A model matters only if its loss is at most this. Limits only fall.
  double limit(int size) const { return limits_[size]; }
  // Changes whenever a limit may have.
  int version() const { return version_; }

  std::vector<Model> models() const;  // by size, then rank

 private:
  struct Better {
    bool operator()(const Model& left, const Model& right) const;
  };

  void update_limit(int size);

  Goal goal_;
  std::vector<std::atomic<double>> limits_;
  std::atomic<int> version_ = 0;

  mutable std::mutex mutex_;                   // protects all that follows
  std::vector<std::set<Model, Better>> best_;  // per size
  std::set<Terms> held_;
  std::priority_queue<double> lowest_scores_;  // the n_best lowest values of the criterion
};

}  // namespace pyfastsub
