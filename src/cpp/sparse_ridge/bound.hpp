// The perspective bound that one residual gives. docs/sparse-ridge.md has the proof.
#pragma once

#include <utility>
#include <vector>

#include "sparse_ridge/node.hpp"
#include "sparse_ridge/problem.hpp"

namespace pyfastsub {

// A term's score is at least the sum of (x'r)^2 over its columns. No model has a loss under
// (r'y)^2 / (r'r + the sum of its terms' scores / penalty).
class RidgeBound {
 public:
  explicit RidgeBound(const RidgeProblem& problem);

  // Over the models of the node whose free terms are among these.
  double evaluate(const RidgeNode& node, const Terms& candidates, const float* residual);

  // The rest is about the last evaluation.
  // Decides each candidate whose other choice would lift the bound above the limit. Says how many.
  int screen(RidgeNode& node, const Terms& candidates, double limit) const;
  double score(int term) const { return scores_[term]; }
  int group_of(int term) const { return group_of_[term]; }  // or -1

  double work = 0;

 private:
  void find_scores(const RidgeNode& node, const Terms& candidates, const float* residual);
  void rank(const RidgeNode& node, const Terms& candidates);
  void fill_slots(const RidgeNode& node);

  const RidgeProblem& problem_;
  Columns columns_;
  std::vector<float> products_;
  std::vector<double> scores_;
  std::vector<int> group_of_;
  Terms grouped_;                            // the terms that have a group there
  Terms leaders_;                            // the best of each group
  std::vector<std::pair<double, int>> top_;  // the score per column, and the width

  double square_ = 0;  // r'r
  double inner_ = 0;   // r'y
  double most_ = 0;    // that the scores of a model add up to
  // The score per column of the last term that gets a slot, and of the first that does not.
  double last_in_ = 0;
  double first_out_ = 0;
};

}  // namespace pyfastsub
