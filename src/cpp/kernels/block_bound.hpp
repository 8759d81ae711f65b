// The block bound, which docs/search.md proves. With H and z as in the perspective bound, a ceiling
// L that is block diagonal, any vector q and any price t, the cost of dropping columns plus t for
// each that is kept is at least
//
//   sum over blocks of min over patterns D of (q_D' inverse(L_DD) q_D + t * columns kept)
//     - (q - z)' inverse(L - H) (q - z).
//
// One such "value" serves all the node's sizes. Each node retunes its parent's blocks once, in
// turn.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "base/numbers.hpp"
#include "kernels/block.hpp"
#include "kernels/block_advisor.hpp"
#include "kernels/block_grouping.hpp"
#include "kernels/block_scaling.hpp"
#include "kernels/block_sweep.hpp"
#include "kernels/block_tuner.hpp"
#include "kernels/node.hpp"
#include "kernels/patterns.hpp"
#include "reduction/sieve.hpp"
#include "simd/sixteen.hpp"
#include "simd/target.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

class BlockBound {
 public:
  BlockBound(const Sieve& sieve, std::span<const int> term_of, Worker& worker)
      : sieve_(sieve),
        worker_(worker),
        grouping_(term_of, worker),
        scaling_(term_of),
        advisor_(sieve.reduced, term_of) {}

  // Takes over from the perspective bound.
  static void start(Node& node) {
    BlockGrouping::dissolve(node);
    const double cutoff = node.targets[node.targets.size() / 2].cutoff;
    node.price = cutoff * cutoff;
  }

  // Raises the lower bound of each of the node's targets, and removes those that pass their limit.
  void tighten(Node& node) {
    if (node.ceiling_age > kLeastLifetime && is_far_from_finished(node)) {
      BlockGrouping::dissolve(node);
    }
    grouping_.join(node);
    if (node.ceiling_age++ == 0) {
      // The first blocks would take all the room, if much smoothing did not hold them back.
      for (int round = kColdRounds; round > 0 && !node.targets.empty(); --round) {
        improve(node, std::pow(kCooling, -round));
        worker_.poll();
      }
    }
    if (!node.targets.empty()) {
      improve(node, 1);
    }
  }

  // The rest is for after tighten(). The least RSS that a value leaves to a target.
  double lower(const Target& target, double value) const {
    return base_ + (price_ * (value - target.size));
  }

  // If the smaller and the larger sizes need different prices, the last of the smaller. Or else -1.
  int size_to_split(const Node& node) const {
    const auto gap = [&](const Target& target) { return sieve_.limit(target.size) - target.bound; };
    const Target& middle = node.targets[(node.targets.size() - 1) / 2];
    const double sag = std::min(gap(node.targets.front()), gap(node.targets.back())) - gap(middle);
    return sag > kMostSag * price_ ? middle.size : -1;
  }

  const Advice& advise(const Node& node) { return advisor_.advise(node, goal(node)); }

 private:
  // These affect only the speed, and each has a broad optimum. Gaps are in prices.
  static constexpr int kColdRounds = 10;
  static constexpr float kCooling = 0.75F;
  static constexpr int kLeastLifetime = 3;  // of a grouping, in nodes
  static constexpr double kGapToRegroup = 3;
  static constexpr int kLeastChoice = 8;  // columns to add, and to drop, for the same
  static constexpr double kMostSag = 0.4;
  static constexpr double kMostStretch = 0.3;

  static constexpr double kLeastPrice = 1e-18;

  bool is_far_from_finished(const Node& node) const {
    return std::ranges::any_of(node.targets, [&](const Target& target) {
      return sieve_.limit(target.size) - target.lower > kGapToRegroup * node.price &&
             std::min(node.to_add(target), node.to_drop(target)) >= kLeastChoice;
    });
  }

  // The value that finishes every target.
  double goal(const Node& node) const {
    double highest = -kInfinity;
    for (const Target& target : node.targets) {
      highest = std::max(highest, ((sieve_.limit(target.size) - base_) / price_) + target.size);
    }
    return highest;
  }

  void improve(Node& node, float heat) {
    worker_.spend(node.n_free() * (900 + (0.25 * node.n_free() * node.n_free())));
    price_ = node.price;
    base_ = node.inverse.rss + (price_ * node.n_fixed);
    scaling_.load(node, sweep_);
    advisor_.probes.resize(node.blocks.size());
    const double enough = goal(node);
    double best = -kInfinity;
    const bool is_open = sweep_.run([&](int index, const Form& room, double others) {
      best = std::max<double>(best, probe(index, room, others));
      if (best > enough) {
        return false;
      }
      retune(index, room, heat);
      return true;
    });
    if (!is_open) {
      node.targets.clear();
      return;
    }
    const Absorbed& all = sweep_.absorbed();
    for (Target& target : node.targets) {
      const int to_add = node.to_add(target);
      const double stretched = all.bound(to_add, all.best_stretch(to_add)) - sweep_.error(all);
      target.bound = lower(target, std::max(best, stretched + to_add));
      target.lower = std::max(target.lower, target.bound);
    }
    std::erase_if(node.targets,
                  [&](const Target& target) { return target.lower > sieve_.limit(target.size); });
    if (!node.targets.empty()) {
      node.price = next_price(node);
      scaling_.save(sweep_, node);
      if (sieve_.reduced.n_terms() < sieve_.reduced.n_free()) {
        advisor_.share_charges(node);
      }
    }
  }

  // The block's own patterns need no ceiling: their costs in its room are exact.
  float probe(int index, const Form& room, double others) {
    Patterns patterns;
    patterns.solve(room);
    Sixteen& values = advisor_.probes[index].values;
    values = repeat(others) + sweep_.blocks[index].charges;
    if (patterns.definite()) {
      values += (1 - sweep_.shrinkage()) * patterns.costs();
    }
    return least(values);
  }

  void retune(int index, const Form& room, float heat) {
    ScaledBlock& block = sweep_.blocks[index];
    Form padded = room;  // so that the ceiling still fits when the sweep has shrunk it
    for (int slot = 0; slot < kSlots && block.tuned; ++slot) {
      padded.matrix[slot][slot] += sweep_.shrinkage() * block.ceiling.matrix[slot][slot];
    }
    block.tuned = tuner_.tune(block, padded, heat);
    advisor_.note_tuning(index, room, tuner_);
  }

  // The slope of the limits, unless that would suit only sizes beyond the node's.
  double next_price(const Node& node) const {
    const Target& small = node.targets.front();
    const Target& large = node.targets.back();
    const double fall = std::max(sieve_.limit(small.size) - sieve_.limit(large.size), 0.0);
    double stretch = std::sqrt(fall / std::max(large.size - small.size, 1) / price_) - 1;
    stretch = std::min(stretch, sweep_.absorbed().best_stretch(node.to_add(small)));
    stretch = std::max(stretch, sweep_.absorbed().best_stretch(node.to_add(large)));
    stretch = std::clamp(stretch, -kMostStretch, kMostStretch);
    return std::clamp(price_ * (1 + stretch) * (1 + stretch), kLeastPrice, Sieve::kUnlimited);
  }

  BlockTuner tuner_;
  const Sieve& sieve_;
  Worker& worker_;
  BlockGrouping grouping_;
  BlockScaling scaling_;
  BlockSweep sweep_;
  BlockAdvisor advisor_;
  double price_ = 0;  // in the latest sweep
  double base_ = 0;   // the RSS with all columns in, and the price of the fixed ones
};

PYFASTSUB_END_KERNELS
