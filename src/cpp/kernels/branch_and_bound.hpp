// Depth-first branch and bound. A node first fixes its most important term, in a copy one level
// down, and then drops it in place, so the stack is no deeper than the largest model and the
// number of sizes together.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "base/assert.hpp"
#include "base/matrix.hpp"
#include "base/numbers.hpp"
#include "kernels/block.hpp"
#include "kernels/block_advisor.hpp"
#include "kernels/block_bound.hpp"
#include "kernels/bound_switch.hpp"
#include "kernels/dependent_sets.hpp"
#include "kernels/extensions.hpp"
#include "kernels/node.hpp"
#include "kernels/perspective.hpp"
#include "reduction/reduction.hpp"
#include "reduction/sieve.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/rules.hpp"
#include "tree/sizes.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

class BranchAndBound {
 public:
  BranchAndBound(Sieve& sieve, Worker& worker)
      : sieve_(sieve),
        worker_(worker),
        reduced_(sieve.reduced),
        term_of_(terms_of_places(sieve)),
        grouped_(reduced_.n_terms() < reduced_.n_free()),
        plain_(std::ranges::all_of(reduced_.terms,
                                   [&](int term) { return sieve.problem.terms[term].is_plain; })),
        bound_(reduced_, grouped_ ? term_of_ : std::span<const int>(), worker),
        sets_(reduced_),
        switch_(sieve),
        nodes_((2 * reduced_.n_free()) + 3),
        scratch_(1, reduced_.n_free()),
        block_bound_(sieve, term_of_, worker) {}

  void run() {
    plant_root();
    while (depth_ >= 0) {
      PYFASTSUB_ASSERT(depth_ + 1 < nodes_.size());
      Node& node = nodes_[depth_];
      PYFASTSUB_ASSERT(std::ranges::is_sorted(node.targets, {}, &Target::size));
      if (node.term_to_drop >= 0 && !node.targets.empty()) {
        drop_term(node, std::exchange(node.term_to_drop, -1));
      }
      sieve_.refresh();
      const int room = most_to_add(node);
      std::erase_if(node.targets, [&](const Target& target) {
        return node.to_add(target) > room || settle(node, target);
      });
      if (!node.targets.empty()) {
        tighten(node);
      }
      if (node.targets.empty()) {
        worker_.report_done(node.share);
        --depth_;
      } else if (node.has_blocks()) {
        divide_by_blocks(node);
        share_work();
      } else if (const bool is_hard = switch_.is_due(node) && !has_wide_terms(node);
                 is_hard && !node.has_intact_set()) {
        BlockBound::start(
            set_apart(node, [&](const Target& target) { return switch_.takes(target); }));
      } else {
        divide(node, is_hard);  // The block bound must wait until the sets are broken up.
        share_work();
      }
    }
  }

 private:
  static std::vector<int> terms_of_places(const Sieve& sieve) {
    std::vector<int> term_of;
    for (int term = 0; term < sieve.reduced.n_terms(); ++term) {
      term_of.insert(term_of.end(), sieve.reduced.widths[term], term);
    }
    return term_of;
  }

  // The problem's own number for the term of a place.
  int term_at(int place) const { return reduced_.terms[term_of_[place]]; }

  bool is_first_of_term(int place) const { return place == reduced_.starts[term_of_[place]]; }

  void plant_root() {
    Node& root = nodes_[0];
    const int count = reduced_.n_free();
    root.gram.assign_shifted(reduced_, count, false, worker_);
    root.inverse.assign(reduced_.inverse, reduced_.response.data(), count, false, worker_);
    root.inverse.rss = reduced_.response.back() * reduced_.response.back();
    for (int column = 0; column < count; ++column) {
      // A larger diagonal makes every cost of dropping a lower bound.
      root.inverse.diagonal()[column] *= 1 + reduced_.shifts[column];
      root.places.push_back(column);
    }
    for (int size = 0; size <= count; ++size) {
      const int row = Node::kFirstDualRow + static_cast<int>(root.targets.size());
      if (sieve_.limit(size) >= root.inverse.rss) {
        root.targets.push_back({.size = size, .lower = 0, .row = row});
      }
    }
    root.memory.reset(Node::kFirstDualRow + static_cast<int>(root.targets.size()), count);
    std::fill_n(root.memory[Node::kUndecidedRow], count, 1.0F);
    root.share = sieve_.part.share;
    switch_.read_limits(root);
    sets_.plant(root, sieve_.wants_first_of_ties());
  }

  int most_to_add(const Node& node) const {
    const Rules& rules = sieve_.problem.rules;
    if (!rules.has_conflicts()) {
      return node.n_free();
    }
    std::vector<int> terms;
    std::vector<int> widths;
    for (const int place : node.places) {
      if (is_first_of_term(place)) {
        terms.push_back(term_at(place));
        widths.push_back(reduced_.widths[term_of_[place]]);
      }
    }
    return rules.most_columns(terms, widths);
  }

  // Deals with a size that is out of reach, or so near either end that its models can be listed.
  bool settle(const Node& node, const Target& target) {
    const int to_add = node.to_add(target);
    const int to_drop = node.to_drop(target);
    const auto owes = [](const Debt& debt) { return debt.n_owed > 0; };
    if (to_add < 0 || to_drop < std::ranges::count_if(node.debts, owes) ||
        std::max(node.inverse.rss, target.lower) > sieve_.limit(target.size)) {
      return true;
    }
    if (to_drop <= 1) {
      offer_largest(node, target);
    } else if (to_add <= 2 || (to_add == 3 && should_list_triples(node))) {
      offer_smallest(node, target);
    } else {
      return grouped_ && !reachable(node, to_add);
    }
    return true;
  }

  // Scoring all triples costs less than a node of the block bound, but is wasted where much larger
  // sizes need the nodes anyway.
  bool should_list_triples(const Node& node) const {
    constexpr int kMostColumns = 150;
    constexpr int kMostToAdd = 7;
    return plain_ && node.has_blocks() && node.n_free() <= kMostColumns &&
           node.to_add(node.targets.back()) <= kMostToAdd;
  }

  bool reachable(const Node& node, int to_add) const {
    ReachableSizes sizes;
    for (const int place : node.places) {
      if (is_first_of_term(place)) {
        sizes.add(reduced_.widths[term_of_[place]]);
      }
    }
    return sizes.contains(to_add);
  }

  void offer(const Node& node, std::span<const int> places) {
    PYFASTSUB_ASSERT(node.n_fixed <= fixed_.size());
    std::vector<int> model(fixed_.begin(), fixed_.begin() + node.n_fixed);
    model.insert(model.end(), places.begin(), places.end());
    sieve_.offer(model);
    worker_.poll();
  }

  void offer_largest(const Node& node, const Target& target) {
    if (node.to_drop(target) == 0) {
      offer(node, node.places);
      return;
    }
    for (int column = 0; column < node.n_free(); ++column) {
      const double coefficient = node.inverse.linear()[column];
      const double budget = sieve_.limit(target.size) - node.inverse.rss;
      if (coefficient * coefficient <= budget * node.inverse.diagonal()[column] ||
          sets_.is_in_intact_set(node, column)) {
        std::vector<int> places = node.places;
        places.erase(places.begin() + column);
        offer(node, places);
      }
    }
  }

  void offer_smallest(const Node& node, const Target& target) {
    const double side = node.n_free() + 16;
    const std::array<double, 4> work{0, side, 2 * side * side, 0.15 * side * side * side};
    worker_.spend(work[node.to_add(target)]);
    extensions_.list(
        node.gram, node.to_add(target), [&] { return sieve_.limit(target.size); },
        [&](std::vector<int> columns) {
          for (int& column : columns) {
            column = node.places[column];
          }
          offer(node, columns);
        });
  }

  // Favours a column that is costly to drop, or gains much if added, and above all one that is
  // collinear with other free columns: those are what weaken the bound.
  int choose_column(const Node& node, bool only_in_sets) {
    constexpr double kWeightOfGain = 0.4;
    double* __restrict scores = scratch_[0];
    const int count = node.n_free();
    for (int start = 0; start < count; start += kLanes) {
      const Vec coefficient = load(node.inverse.linear() + start);
      const Vec variance = load(node.inverse.diagonal() + start);
      const Vec inner = load(node.gram.linear() + start);
      const Vec square = load(node.gram.diagonal() + start);
      const Vec importance =
          (coefficient * coefficient / variance) + (kWeightOfGain * inner * inner / square);
      store(scores + start, importance * importance * variance * square);
    }
    for (int column = 0; only_in_sets && column < count; ++column) {
      scores[column] = sets_.is_in_intact_set(node, column) ? scores[column] : -1;
    }
    return static_cast<int>(std::max_element(scores, scores + count) - scores);
  }

  void tighten(Node& node) {
    if (node.has_blocks()) {
      block_bound_.tighten(node);
    } else {
      worker_.spend((2.0 + node.targets.size()) * (node.n_free() + 8) * (node.n_free() + 8));
      worker_.spend(3e3 * node.targets.size() *
                    std::ranges::count_if(node.debts, &Debt::is_intact));
      bound_.tighten(node, sieve_);
    }
  }

  // Terms that are mostly too wide for a block gain little from it.
  bool has_wide_terms(const Node& node) const {
    const auto is_first = [&](int place) { return is_first_of_term(place); };
    return node.n_free() > kSlots * std::ranges::count_if(node.places, is_first);
  }

  void divide(Node& node, bool only_in_sets) {
    const int column = choose_column(node, only_in_sets);
    const int term = term_at(node.places[column]);
    const int width = reduced_.widths[term_of_[node.places[column]]];
    branch(node, term, [&](const Target& target, bool kept) {
      // Slightly less than the whole excess, for its rounding error.
      const double excess = 0.999 * width * bound_.excess(target, column);
      return target.bound + std::max(kept ? -excess : excess, 0.0);
    });
  }

  void divide_by_blocks(Node& node) {
    if (const int size = block_bound_.size_to_split(node); size >= 0) {
      set_apart(node, [&](const Target& target) { return target.size <= size; });
      return;
    }
    const Advice& advice = block_bound_.advise(node);
    for (const int place : advice.to_drop) {
      drop_term(node, term_at(place));
    }
    for (const int place : advice.to_fix) {
      fix_term(node, term_at(place));
    }
    if (std::ranges::find(node.places, advice.place) != node.places.end()) {
      branch(node, term_at(advice.place), [&](const Target& target, bool kept) {
        return block_bound_.lower(target, kept ? advice.if_kept : advice.if_dropped);
      });
    }
  }

  // Gives some of the sizes a subtree of their own, to be searched next, and returns its root.
  template <class Chosen>
  Node& set_apart(Node& node, Chosen chosen) {
    if (std::ranges::all_of(node.targets, chosen)) {
      return node;
    }
    Node& child = nodes_[depth_ + 1];
    child.targets.clear();
    std::ranges::copy_if(node.targets, std::back_inserter(child.targets), chosen);
    std::erase_if(node.targets, chosen);
    descend(node, child);
    return child;
  }

  void descend(Node& node, Node& child) {
    child.inherit(node);
    child.term_to_drop = -1;
    child.share = node.share /= 2;
    ++depth_;
  }

  // lower(target, kept) bounds the target's RSS with the term, or without it.
  template <class Lower>
  void branch(Node& node, int term, Lower lower) {
    Node& child = nodes_[depth_ + 1];
    child.targets.clear();
    for (Target& target : node.targets) {
      Target kept = target;
      kept.lower = std::max(target.lower, lower(target, true));
      if (kept.lower <= sieve_.limit(target.size)) {
        child.targets.push_back(kept);
      }
      target.lower = std::max(target.lower, lower(target, false));
    }
    std::erase_if(node.targets,
                  [&](const Target& target) { return target.lower > sieve_.limit(target.size); });

    if (node.targets.empty()) {
      std::swap(node.targets, child.targets);
      fix_term(node, term);
      return;
    }
    node.term_to_drop = term;
    if (!child.targets.empty()) {
      descend(node, child);
      fix_term(child, term);
    }
  }

  // Calls act(column) for the node's free columns in the term and in those tied to it. Going
  // backwards lets `act` move the last column into the place of the one that it was given.
  template <class Act>
  void for_columns_of(const Node& node, int term, const std::vector<int>& tied, Act act) const {
    for (int column = node.n_free() - 1; column >= 0; --column) {
      const int owner = term_at(node.places[column]);
      if (owner == term || std::ranges::find(tied, owner) != tied.end()) {
        act(column);
      }
    }
  }

  void fix_term(Node& node, int term) {
    fixed_.resize(node.n_fixed);
    int set = -1;  // The term of a set's column is plain, so then there is no other column.
    for_columns_of(node, term, sieve_.problem.rules.needs(term), [&](int column) {
      set = sets_.set_of(node, column);
      fixed_.push_back(node.places[column]);
      node.fix(column, scratch_[0]);
    });
    if (set >= 0) {
      sets_.collect_debt(node, set);
    }
    for (const int barred : sieve_.problem.rules.conflicts(term)) {
      drop_term(node, barred);
    }
  }

  void drop_term(Node& node, int term) {
    for_columns_of(node, term, sieve_.problem.rules.dependents(term),
                   [&](int column) { sets_.drop(node, column); });
  }

  // Gives an idle thread the largest waiting subtree, or gives everything back to the planner.
  void share_work() {
    worker_.poll();
    constexpr double kMostStackBytes = 3e8;  // reached only with hundreds of free columns
    const double stack_bytes =
        2.0 * sizeof(double) * depth_ * reduced_.n_free() * reduced_.n_free();
    const bool stop =
        worker_.out_of_budget() || sieve_.unresolved() || stack_bytes > kMostStackBytes;
    for (int level = 0; stop ? level <= depth_ : level < depth_ && worker_.others_idle(); ++level) {
      if (!nodes_[level].targets.empty()) {
        hand_back(nodes_[level]);
      }
    }
  }

  void hand_back(Node& node) {
    const Subproblem& whole = sieve_.part;
    Subproblem part{whole.choices, std::vector(whole.lower.size(), kInfinity), node.share};
    for (const int term : reduced_.terms) {
      part.choices[term] = Choice::kOut;
    }
    for (const int place : std::span(fixed_).first(node.n_fixed)) {
      part.choices[term_at(place)] = Choice::kIn;
    }
    for (const int place : node.places) {
      part.choices[term_at(place)] = Choice::kFree;
    }
    if (node.term_to_drop >= 0) {
      sieve_.problem.rules.put_out(part.choices, node.term_to_drop);
    }
    for (const Target& target : node.targets) {
      const std::size_t size = reduced_.fixed.size() + target.size;
      PYFASTSUB_ASSERT(whole.open(size) && !std::isnan(target.lower));
      part.lower[size] = std::max(whole.lower[size], sieve_.true_bound(target.lower));
    }
    worker_.hand_back(std::move(part));
    node.targets.clear();
    node.share = 0;
  }

  Sieve& sieve_;
  Worker& worker_;
  const Reduced& reduced_;
  std::vector<int> term_of_;  // per place, the term's position in Reduced::terms
  bool grouped_;
  bool plain_;  // every set of free columns is a model
  int depth_ = 0;
  PerspectiveBound bound_;
  DependentSets sets_;
  BoundSwitch switch_;
  Extensions extensions_;
  std::vector<Node> nodes_;
  std::vector<int> fixed_;  // places; a node's fixed columns are the first n_fixed
  Matrix<double> scratch_;
  BlockBound block_bound_;
};

PYFASTSUB_END_KERNELS
