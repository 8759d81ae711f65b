// Decides when the block bound takes over from the perspective bound. It costs more per node and
// leaves far fewer, so it gets the sizes that are far from finished. A subtree about doubles with
// each price of a column that a gap is worth.
#pragma once

#include <algorithm>
#include <cstddef>

#include "kernels/node.hpp"
#include "reduction/sieve.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

class BoundSwitch {
 public:
  explicit BoundSwitch(const Sieve& sieve) : sieve_(sieve) {}

  // Limits that flatten out, as when every size is wanted, take several subtrees under the block
  // bound, where the perspective bound shares one.
  void read_limits(const Node& root) {
    const auto limit = [&](std::size_t index) { return sieve_.limit(root.targets[index].size); };
    const std::size_t count = root.targets.size();
    starts_unlimited_ = count > 0 && limit(count / 2) >= Sieve::kUnlimited;
    flattens_ = starts_unlimited_ || (count > 4 && limit(0) - limit(count / 2) >
                                                       3 * (limit(count / 2) - limit(count - 1)));
  }

  // Ask once for each node under the perspective bound, since this counts them.
  bool is_due(const Node& node) {
    // Without a model for every rank, the first gaps are those of poor limits and not of the bound.
    constexpr double kNodesToFillRanks = 3e4;
    if (++n_nodes_ < kNodesToFillRanks && starts_unlimited_) {
      return false;
    }
    const double prices = least_gap();
    return std::ranges::any_of(node.targets,
                               [&](const Target& target) { return is_beyond(target, prices); });
  }

  // Whether this size goes along, once the switch is due.
  bool takes(const Target& target) const { return is_beyond(target, least_gap() / 4); }

 private:
  // In prices. A long search shows that its gaps are worth more nodes than that.
  double least_gap() const {
    return flattens_ ? 12 / (1 + (n_nodes_ / 3000)) : 6 / (1 + (n_nodes_ / 300));
  }

  bool is_beyond(const Target& target, double prices) const {
    return sieve_.limit(target.size) - target.lower > prices * target.cutoff * target.cutoff;
  }

  const Sieve& sieve_;
  double n_nodes_ = 0;
  bool flattens_ = false;
  bool starts_unlimited_ = false;
};

PYFASTSUB_END_KERNELS
