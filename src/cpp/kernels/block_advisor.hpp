// What a sweep of the block bound has learnt about each term: whether it is settled, whether to
// branch on it, and which of its columns should bear its charge.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "kernels/block.hpp"
#include "kernels/block_tuner.hpp"
#include "kernels/node.hpp"
#include "kernels/patterns.hpp"
#include "kernels/scaled_node.hpp"
#include "reduction/reduction.hpp"
#include "simd/sixteen.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// In places of Reduced::free.
struct Advice {
  std::vector<int> to_fix;  // no model that matters goes the other way
  std::vector<int> to_drop;
  int place = -1;     // to branch on, if any is left
  float if_kept = 0;  // the values of its two branches
  float if_dropped = 0;
};

class BlockAdvisor {
 public:
  struct Probe {
    Sixteen values;  // of the bound, for the models with each pattern
    PerSlot kept;    // how far the relaxation keeps each column
    PerSlot appeal;
  };

  BlockAdvisor(const Reduced& reduced, std::span<const int> term_of)
      : reduced_(reduced), term_of_(term_of) {}

  // To branch on a column appeals if the relaxation surely keeps it, and leaves it little room.
  void note_tuning(int index, const Form& room, const BlockTuner& tuner) {
    Probe& probe = probes[index];
    for (int slot = 0; slot < kSlots; ++slot) {
      probe.kept[slot] = tuner.kept(slot);
      const float variance = room.matrix[slot][slot];
      const float certainty = (probe.kept[slot] + 0.01F) / (tuner.variance(slot) + 0.01F);
      probe.appeal[slot] = certainty * certainty * variance *
                           ((room.vector[slot] * room.vector[slot]) + (0.05F * variance));
    }
  }

  // `goal` is the value that finishes every size.
  const Advice& advise(const Node& node, double goal) {
    totals_.assign(reduced_.n_terms(), 0);
    for_slots(node, [&](int index, int slot, int column) {
      total(node, column) +=
          std::sqrt(std::sqrt(probes[index].appeal[slot] * appeal(node, column)));
    });
    const Sixteen enough =
        repeat(std::nextafter(static_cast<float>(goal), std::numeric_limits<float>::infinity()));
    advice_.to_fix.clear();
    advice_.to_drop.clear();
    advice_.place = -1;
    double best = 0;
    for_slots(node, [&](int index, int slot, int column) {
      const Sixteen& values = probes[index].values;
      const unsigned open = ~lanes_below(enough, values);
      if ((open & lanes_below({}, keeps(slot))) == 0) {
        advice_.to_drop.push_back(node.places[column]);
      } else if ((open & lanes_below({}, drops(slot))) == 0) {
        advice_.to_fix.push_back(node.places[column]);
      } else if (advice_.place < 0 || total(node, column) > best) {
        best = total(node, column);
        advice_.place = node.places[column];
        advice_.if_kept = least(values + (kBarred * drops(slot)));
        advice_.if_dropped = least(values + (kBarred * keeps(slot)));
      }
    });
    return advice_;
  }

  // A term's blocks should agree on keeping it, so its charge moves to those that keep it most.
  void share_charges(Node& node) {
    totals_.assign(reduced_.n_terms(), 0);
    for_slots(node, [&](int index, int slot, int column) {
      float& charge = node.blocks[index].charges[slot];
      charge = std::max(kLeastCharge, charge * (1 + probes[index].kept[slot]));
      total(node, column) += charge;
    });
    for_slots(node, [&](int index, int slot, int column) {
      const int width = reduced_.widths[term_of_[node.places[column]]];
      node.blocks[index].charges[slot] *=
          (1 - (8.0 * kFloatRoundoff)) * width / total(node, column);
    });
  }

  std::vector<Probe> probes;  // per block

 private:
  static constexpr float kLeastCharge = 0.01F;

  template <class Act>
  static void for_slots(const Node& node, Act act) {
    for (int index = 0; index < node.blocks.size(); ++index) {
      for (int slot = 0; slot < node.blocks[index].width; ++slot) {
        act(index, slot, node.blocks[index].columns[slot]);
      }
    }
  }

  double& total(const Node& node, int column) { return totals_[term_of_[node.places[column]]]; }

  // As under the perspective bound, a column also appeals if it is important and collinear.
  static double appeal(const Node& node, int column) {
    constexpr double kWeightOfGain = 0.35;
    const double coefficient = node.inverse.linear()[column];
    const double inner = node.gram.linear()[column];
    return (coefficient * coefficient * node.gram.diagonal()[column]) +
           (kWeightOfGain * inner * inner * node.inverse.diagonal()[column]);
  }

  const Reduced& reduced_;
  std::span<const int> term_of_;
  std::vector<double> totals_;  // per term
  Advice advice_;
};

PYFASTSUB_END_KERNELS
