// The best models so far, and from them the RSS that a model of each size has to reach.
#pragma once

#include <atomic>
#include <mutex>
#include <queue>
#include <set>
#include <vector>

#include "base/problem.hpp"

namespace pyfastsub {

struct Model {
  Columns columns;  // sorted
  double rss;
};

// What a search has to prove. Each vector has an entry for every size that is searched.
struct Goal {
  int n_best;
  // Models with a larger RSS are of no interest.
  std::vector<double> ceiling;
  // If given, only the n_best models with the lowest slope * RSS + offset over all sizes are.
  std::vector<double> slope;
  std::vector<double> offset;
};

// Models are ordered by their RSS rounded to 38 bits, and then by their columns. The order is
// total, so the best do not depend on the order in which they were found. Safe across threads.
class Incumbents {
 public:
  explicit Incumbents(Goal goal);

  int max_size() const { return static_cast<int>(limits_.size()) - 1; }

  bool wants(int size) const { return goal_.ceiling[size] >= 0; }

  bool offer(Model model);  // says whether it was taken
  bool holds(const Columns& columns) const;
  // False if the models of this size fit perfectly and all come before these sorted columns.
  bool could_displace(const Columns& columns) const;

  // A model matters only if its RSS is at most this. Limits only fall.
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
  std::set<Columns> held_;
  std::priority_queue<double> lowest_scores_;  // the n_best lowest values of the criterion
};

}  // namespace pyfastsub
