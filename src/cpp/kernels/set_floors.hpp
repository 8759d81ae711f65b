// The perspective bound's share for the columns of a dependent set, which docs/search.md proves.
// While a set is intact its coefficients may slide along the null vector n, so it adds
//
//   min over a, and over the allowed D, of the sum over D of ((q_j + a n_j)^2 / L_j - t).
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/numbers.hpp"
#include "kernels/node.hpp"
#include "kernels/scaled_node.hpp"
#include "reduction/reduction.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

class SetFloors {
 public:
  explicit SetFloors(const Reduced& reduced) : reduced_(reduced), sets_(reduced.sets.size()) {}

  // Whether any of the node's sets still owes a column.
  bool assign(const Node& node, const ScaledNode& scaled) {
    bool any = false;
    for (int index = 0; index < sets_.size(); ++index) {
      sets_[index].debt = node.debts[index];
      sets_[index].members.clear();
      any |= node.debts[index].n_owed > 0;
    }
    for (int column = 0; any && column < node.n_free(); ++column) {
      const int place = node.places[column];
      if (const int index = reduced_.set_of[place]; index >= 0 && node.debts[index].n_owed > 0) {
        const double null = reduced_.null_weights[place] * scaled.at(kScale, column);
        const double weight = (1 - kSlack) * null * null / scaled.at(kCeiling, column);
        sets_[index].members.push_back({column, place == reduced_.sets[index].last, null, -1 / null,
                                        weight, 1 / std::sqrt(weight)});
      }
    }
    return any;
  }

  // Calls slide(column, amount) to move each intact set to its best place for this q.
  template <class Slide>
  void recentre(const float* q, double cutoff, Slide slide) {
    for (Set& set : sets_) {
      if (set.debt.is_intact) {
        const double amount = best_pattern(set, q, cutoff).centre;
        for (const Member& member : set.members) {
          slide(member.column, static_cast<float>(amount * member.null));
        }
      }
    }
  }

  // The sum of the floors, for a q that is off by at most `errors`. It clears the members'
  // `excess`, which is their share where they are independent.
  double total(const float* q, const float* errors, double cutoff, float* excess) {
    double sum = 0;
    for (Set& set : sets_) {
      double cheapest = kInfinity;
      for (const Member& member : set.members) {
        const int column = member.column;
        cheapest = std::min<double>(cheapest, excess[column]);
        // L_j is at least 1, so that this covers the error of every pattern.
        sum -= set.debt.is_intact ? errors[column] * errors[column] / kSlack
                                  : std::max(-excess[column], 0.0F);
        excess[column] = 0;
      }
      if (!set.members.empty()) {
        sum += set.debt.is_intact ? best_pattern(set, q, cutoff).value : std::max(cheapest, 0.0);
      }
    }
    return sum;
  }

 private:
  static constexpr double kSlack = 1e-3;  // the share of each cost that is given up for rounding

  struct Member {
    int column;
    bool is_last;
    double null;
    double to_centre;  // times q_j, the a at which it costs nothing to drop
    double weight;
    double reach;  // times the cutoff, how far from there it is worth dropping
  };
  struct Set {
    Debt debt;
    std::vector<Member> members;
  };
  struct Pattern {
    double value = kInfinity;
    double centre = 0;
  };
  struct Edge {
    double position;
    double centre;
    double weight;  // negative where a member's reach ends
  };

  // At the best a, the best D is the members within reach or, if those are too few, a pair.
  Pattern best_pattern(const Set& set, const float* q, double cutoff) {
    const double price = cutoff * cutoff;
    const auto centre = [&](const Member& member) { return q[member.column] * member.to_centre; };
    Pattern best;
    edges_.clear();
    for (const Member& member : set.members) {
      edges_.push_back({centre(member) - (cutoff * member.reach), centre(member), member.weight});
      edges_.push_back({centre(member) + (cutoff * member.reach), centre(member), -member.weight});
      if (member.is_last) {
        best = {-price, centre(member)};
      }
    }
    std::ranges::sort(edges_, {}, &Edge::position);
    int count = 0;
    double weight = 0;
    double moment = 0;
    double square = 0;
    for (const Edge& edge : edges_) {
      count += edge.weight > 0 ? 1 : -1;
      weight += edge.weight;
      moment += edge.weight * edge.centre;
      square += edge.weight * edge.centre * edge.centre;
      if (count >= set.debt.n_owed) {
        const double mean = moment / weight;
        const double value = square - (moment * mean) - (price * count);
        best = value < best.value ? Pattern{value, mean} : best;
      }
    }
    for (int i = 1; best.value > -2 * price && i < set.members.size(); ++i) {
      for (const Member& first = set.members[i];
           const Member& second : std::span(set.members).first(i)) {
        const double share = second.weight / (first.weight + second.weight);
        const double apart = centre(second) - centre(first);
        const double value = (first.weight * share * apart * apart) - (2 * price);
        best = value < best.value ? Pattern{value, centre(first) + (share * apart)} : best;
      }
    }
    return best;
  }

  const Reduced& reduced_;
  std::vector<Set> sets_;
  std::vector<Edge> edges_;
};

PYFASTSUB_END_KERNELS
