// Scores sets of terms by QR and offers them to the incumbents. Each thread has its own.
#pragma once

#include "linear/problem.hpp"
#include "linear/term_fit.hpp"
#include "tree/incumbents.hpp"
#include "tree/work_pool.hpp"

namespace pyfastsub {

class Scorer {
 public:
  Scorer(const Problem& problem, Incumbents& incumbents, Worker& worker)
      : problem_(problem), incumbents_(incumbents), worker_(worker), fit_(problem) {}

  // Offers the sorted terms, which have `size` columns, if they form a model that reaches its
  // limit.
  void consider(Terms terms, int size);

  const Incumbents& incumbents() const { return incumbents_; }

 private:
  const Problem& problem_;
  Incumbents& incumbents_;
  Worker& worker_;
  TermFit fit_;
};

}  // namespace pyfastsub
