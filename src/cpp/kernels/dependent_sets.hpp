// Keeps a node's account of the sets of exactly dependent columns as their columns are decided.
#pragma once

#include <algorithm>

#include "base/assert.hpp"
#include "base/matrix.hpp"
#include "kernels/node.hpp"
#include "reduction/reduction.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

class DependentSets {
 public:
  explicit DependentSets(const Reduced& reduced)
      : reduced_(reduced), scratch_(1, reduced.n_free()) {}

  void plant(Node& root, bool first_of_ties) {
    root.debts.assign(reduced_.sets.size(), {.n_owed = first_of_ties ? 2 : 1});
    for (int set = 0; set < reduced_.sets.size(); ++set) {
      collect_debt(root, set);
    }
  }

  // Or -1.
  int set_of(const Node& node, int column) const {
    return node.debts.empty() ? -1 : reduced_.set_of[node.places[column]];
  }

  bool is_in_intact_set(const Node& node, int column) const {
    return set_of(node, column) >= 0 && node.debts[set_of(node, column)].is_intact;
  }

  // Of any column, in a set or not.
  void drop(Node& node, int column) {
    const int set = set_of(node, column);
    const int place = node.places[column];
    if (is_in_intact_set(node, column)) {
      for (int other = 0; other < node.n_free(); ++other) {
        if (other != column && set_of(node, other) == set) {
          const double ratio =
              reduced_.null_weights[node.places[other]] / reduced_.null_weights[place];
          node.inverse.subtract(other, ratio, column, 2 * reduced_.shifts[place]);
        }
      }
      node.drop_aliased(column);
    } else {
      node.drop(column, scratch_[0]);
    }
    if (set >= 0) {
      const bool is_last = place == reduced_.sets[set].last;
      node.debts[set] = {is_last ? 0 : std::max(node.debts[set].n_owed - 1, 0), false};
    }
  }

  // Drops the columns without which a set could no longer pay what it owes.
  void collect_debt(Node& node, int set) {
    const auto is_member = [&](int place) { return reduced_.set_of[place] == set; };
    while (node.debts[set].n_owed > 0 &&
           std::ranges::count_if(node.places, is_member) <= node.debts[set].n_owed) {
      auto next = std::ranges::find(node.places, reduced_.sets[set].last);
      next = next == node.places.end() ? std::ranges::find_if(node.places, is_member) : next;
      PYFASTSUB_ASSERT(next != node.places.end());
      drop(node, static_cast<int>(next - node.places.begin()));
    }
  }

 private:
  const Reduced& reduced_;
  Matrix<double> scratch_;
};

PYFASTSUB_END_KERNELS
