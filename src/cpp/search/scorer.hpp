// Scores models by QR and offers them to the incumbents. Each thread has its own.
#pragma once

#include <vector>

#include "base/heartbeat.hpp"
#include "base/least_squares.hpp"
#include "search/incumbents.hpp"
#include "search/work_pool.hpp"

namespace pyfastsub {

class Scorer {
 public:
  // `included` are the terms of every model in the whole search.
  Scorer(const Problem& problem, const std::vector<int>& included, Incumbents& incumbents,
         Worker& worker);

  // Offers the columns if they form a model that reaches its limit.
  void consider(const Columns& columns);

  const Incumbents& incumbents() const { return incumbents_; }

 private:
  bool offer(Columns columns);
  void try_neighbours(const Columns& columns);

  const Problem& problem_;
  const std::vector<int>& included_;
  Incumbents& incumbents_;
  LeastSquares fit_;
  Heartbeat heartbeat_;
  double next_neighbours_;  // on the heartbeat's clock
};

}  // namespace pyfastsub
