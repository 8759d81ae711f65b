// A sub-problem of the sparse ridge search, for one size.
#pragma once

#include <vector>

#include "sparse_ridge/problem.hpp"
#include "tree/subproblem.hpp"

namespace pyfastsub {

struct RidgeNode {
  static RidgeNode of(const RidgeProblem& problem, Subproblem part, int size);
  Subproblem as_part() &&;

  // Brings the lists below up to date with `choices`. False if that leaves no model of its size.
  bool tidy(const RidgeProblem& problem);
  bool can_fill_slots(const RidgeProblem& problem) const;
  int group_of(int term) const;  // or -1

  Choices choices;
  // Disjoint sets of free one-column terms. At least one of each enters.
  std::vector<Terms> groups;
  int size;
  double lower;
  double share;

  Terms fixed;               // in the order of their entry
  Terms free;                // only those with columns: an empty term enters when another needs it
  int slots = 0;             // the columns that are still to enter
  double work_on_pairs = 0;  // that relaxations have taken since two slots were left

  // Where the parent's relaxation ended: its terms, and a coefficient for each of their columns.
  Terms warm_terms;
  std::vector<double> warm_values;
};

}  // namespace pyfastsub
