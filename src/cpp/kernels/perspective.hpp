// The perspective bound on the cost of dropping r of a node's free columns. docs/search.md proves
// it. With H the node's inverse Gram matrix scaled to unit diagonal, z the coefficients on that
// scale, any diagonal "ceiling" L with L - H positive semidefinite, any "dual" vector u and any
// price t, dropping any r columns costs at least
//
//   r t + sum_j min(0, q_j^2 / L_j - t) - u'(L - H)u,    where q = z + (L - H)u.
//
// So u and t need only be good, not optimal, and single precision does, less a margin.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "kernels/node.hpp"
#include "kernels/scaled_node.hpp"
#include "kernels/set_floors.hpp"
#include "reduction/sieve.hpp"
#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

class PerspectiveBound {
 public:
  // `term_of` gives the term of each place, or is empty if all terms are single columns.
  PerspectiveBound(const Reduced& reduced, std::span<const int> term_of, Worker& worker)
      : worker_(worker),
        scaled_(reduced.n_free(), worker),
        sets_(reduced),
        scratch_(2, reduced.n_free()),
        term_of_(term_of),
        term_totals_(term_of.size()),
        term_widths_(term_of.size()) {
    for (const int term : term_of) {
      ++term_widths_[term];
    }
  }

  // Raises the lower bound of each of the node's targets, and removes those that pass their limit.
  void tighten(Node& node, const Sieve& sieve) {
    scaled_.assign(node);
    count_ = node.n_free();
    has_sets_ = sets_.assign(node, scaled_);
    slides_.reshape(has_sets_ ? node.memory.rows() : 0, count_);
    const bool cold = node.targets.front().cutoff == 0;
    if (cold) {
      guess_cutoffs(node);
    }
    duals_.reshape(node.memory.rows(), count_);
    strengths_.reshape(node.memory.rows(), count_);
    relaxed_.reshape(node.memory.rows(), count_);
    excess_.reshape(node.memory.rows(), count_);
    undecided_.reshape(node.memory.rows(), count_);
    for (const Target& target : node.targets) {
      scaled_.multiply(duals_[target.row], node.memory[target.row], kDeviation);
    }
    for (int round = 0; round < (cold ? kColdRounds : kRounds) && !node.targets.empty(); ++round) {
      // One stage at a time for all targets, so that their long dependency chains overlap.
      for (const Target& target : node.targets) {
        relax(node, target);
      }
      for (Target& target : node.targets) {
        adjust_cutoff(node, target);
      }
      for (Target& target : node.targets) {
        evaluate_and_step(node, target);
      }
      std::erase_if(node.targets,
                    [&](const Target& target) { return target.lower > sieve.limit(target.size); });
      if (cold) {
        worker_.poll();
      }
    }
    remember(node);
  }

  // After tighten(): what the target's bound rises by if this column is dropped or, if negative,
  // what it rises by if the column is kept.
  float excess(const Target& target, int column) const { return excess_[target.row][column]; }

 private:
  // These affect only the speed, and each has a broad optimum.
  static constexpr int kRounds = 3;
  static constexpr int kColdRounds = 8;
  static constexpr float kDamping = 0.55F;  // from 0.7, the steps diverge on collinear data
  static constexpr float kLeastUndecided = 0.02F;
  static constexpr float kLeastSlope = 0.05F;  // per column, in the Newton step

  static constexpr float kSmallestCutoff = 1e-9F;

  Floats get(Vector vector, int start) const { return scaled_.get(vector, start); }

  // With uncorrelated columns, the r smallest coefficients would go.
  void guess_cutoffs(Node& node) const {
    std::vector<float> sizes(scaled_.coefficients(), scaled_.coefficients() + count_);
    for (float& size : sizes) {
      size = std::abs(size);
    }
    std::ranges::sort(sizes);
    for (Target& target : node.targets) {
      target.cutoff =
          std::max({sizes[node.to_drop(target)], 1e-2F * sizes[count_ - 1], kSmallestCutoff});
    }
  }

  // z - Hu: the coefficients of the relaxed model, in which columns may be dropped in part.
  // A column's strength, against the cutoff, decides how far.
  void relax(const Node& node, const Target& target) {
    const float* dual = duals_[target.row];
    float* relaxed = relaxed_[target.row];
    float* squared_strengths = strengths_[target.row];
    for (int start = 0; start < count_; start += kFloatLanes) {
      const Floats coefficient = get(kCoefficient, start) - scaled_.times(dual, start);
      store(relaxed + start, coefficient);
      const Floats alone = coefficient + load(dual + start);
      store(squared_strengths + start, alone * alone * get(kInverseCeiling, start));
    }
    if (has_sets_) {
      slide_sets(target);
    }
    if (!term_of_.empty()) {
      pool_by_term(node, squared_strengths);
    }
  }

  // Any solution of the singular fit may serve as z. This takes the one that suits the target.
  void slide_sets(const Target& target) {
    const float* dual = duals_[target.row];
    float* relaxed = relaxed_[target.row];
    float* slides = slides_[target.row];
    float* q = scratch_[0];
    for (int start = 0; start < count_; start += kFloatLanes) {
      store(q + start, load(relaxed + start) + (get(kCeiling, start) * load(dual + start)));
      store(slides + start, Floats{});
    }
    sets_.recentre(q, target.cutoff, [&](int column, float amount) {
      slides[column] = amount;
      const float alone = (relaxed[column] += amount) + dual[column];
      strengths_[target.row][column] = alone * alone * scaled_.at(kInverseCeiling, column);
    });
  }

  // One Newton step towards the cutoff at which the fractions dropped add up to r.
  void adjust_cutoff(const Node& node, Target& target) {
    float* strengths = strengths_[target.row];
    float* undecided = undecided_[target.row];
    const float inverse_cutoff = 1 / target.cutoff;
    Floats dropped{};
    Floats slope{};
    for (int start = 0; start < count_; start += kFloatLanes) {
      const Floats strength = sqrt(load(strengths + start)) * get(kCeiling, start);
      store(strengths + start, strength);
      const Floats pull = strength * inverse_cutoff;
      const Floats raw = (get(kCeiling, start) - pull) * get(kInverseSlack, start);
      const Floats fraction = min(max(raw, Floats{}), splat(1.0F));
      dropped += fraction;
      slope += fraction == raw ? pull * get(kInverseSlack, start) : Floats{};
      store(undecided + start, fraction * (1 - fraction));
    }
    const float step =
        (node.to_drop(target) - sum(dropped)) / (sum(slope) + (kLeastSlope * count_));
    const Floats cutoff = target.cutoff * min(max(splat(1 + step), splat(0.7F)), splat(1.3F));
    target.cutoff = min(max(cutoff, splat(kSmallestCutoff)), splat(2.0F))[0];
  }

  // Evaluates the bound at the target's dual vector, then moves each entry of that part of the way
  // to where it would be best if the others stayed.
  void evaluate_and_step(const Node& node, Target& target) {
    float* dual = duals_[target.row];
    const float* relaxed = relaxed_[target.row];
    float* excess = excess_[target.row];
    const float cutoff = target.cutoff;
    const float price = cutoff * cutoff;
    const float roundoff = 2 * kFloatRoundoff * (count_ + 8);
    Floats dual_sizes{};
    for (int start = 0; start < count_; start += kFloatLanes) {
      dual_sizes += abs(load(dual + start));
    }
    const float dual_norm = sum(dual_sizes);

    Floats penalty{};
    for (int start = 0; start < count_; start += kFloatLanes) {
      const Floats u = load(dual + start);
      const Floats slide = has_sets_ ? load(slides_[target.row] + start) : Floats{};
      const Floats z = get(kCoefficient, start) + slide;
      const Floats lifted = get(kCeiling, start) * u;
      const Floats q = load(relaxed + start) + lifted;
      const Floats error = roundoff * (abs(z) + abs(slide) + abs(lifted) + dual_norm);
      store(scratch_[0] + start, q);
      store(scratch_[1] + start, error);
      const Floats safe_q = max(abs(q) - error, Floats{});
      store(excess + start, (safe_q * safe_q * get(kInverseCeiling, start)) - price);
      penalty += (u * (q - z)) + (abs(u) * error);

      const Floats strength = load(strengths_[target.row] + start) + 1e-30F;
      const Floats part =
          ((cutoff * get(kCeiling, start) / strength) - 1) * get(kInverseSlack, start);
      const Floats best = (load(relaxed + start) + u) * min(max(part, Floats{}), splat(1.0F));
      store(dual + start, u + (kDamping * (best - u)));
    }
    if (!term_of_.empty()) {
      pool_by_term(node, excess);
    }
    const double floors = has_sets_ ? sets_.total(scratch_[0], scratch_[1], cutoff, excess) : 0;
    for (int start = 0; start < count_; start += kFloatLanes) {
      penalty -= min(load(excess + start), Floats{});
    }
    const double charged = node.to_drop(target) - (2.0 * roundoff * count_);
    target.bound = node.inverse.rss + (price * charged) + floors - sum(penalty);
    target.lower = std::max(target.lower, target.bound);
  }

  // A term's columns go or stay together, so each takes their mean.
  void pool_by_term(const Node& node, float* values) {
    std::ranges::fill(term_totals_, 0.0F);
    for (int column = 0; column < count_; ++column) {
      term_totals_[term_of_[node.places[column]]] += values[column];
    }
    for (int column = 0; column < count_; ++column) {
      const int term = term_of_[node.places[column]];
      values[column] = term_totals_[term] / term_widths_[term];
    }
  }

  // Leaves the duals, and which columns were undecided, for the node's children to start from.
  void remember(Node& node) {
    if (node.targets.empty()) {
      return;
    }
    float* pooled = undecided_[Node::kUndecidedRow];
    Floats total{};
    for (int start = 0; start < count_; start += kFloatLanes) {
      Floats undecided{};
      for (const Target& target : node.targets) {
        undecided += load(undecided_[target.row] + start);
      }
      store(pooled + start, undecided);
      total += undecided;
    }
    const float to_unit_mean = count_ / (sum(total) + 1e-9F);
    float* undecided = node.memory[Node::kUndecidedRow];
    for (int start = 0; start < count_; start += kFloatLanes) {
      store(undecided + start, 0.5F * (load(undecided + start) +
                                       (load(pooled + start) * to_unit_mean) + kLeastUndecided));
    }
    for (const Target& target : node.targets) {
      scaled_.multiply(node.memory[target.row], duals_[target.row], kScale);
    }
  }

  Worker& worker_;
  ScaledNode scaled_;
  SetFloors sets_;
  bool has_sets_ = false;
  Matrix<float> scratch_;
  std::span<const int> term_of_;
  std::vector<float> term_totals_;
  std::vector<float> term_widths_;
  int count_ = 0;
  Matrix<float> duals_;  // these six have a row per target, as in Node::memory
  Matrix<float> slides_;
  Matrix<float> relaxed_;
  Matrix<float> strengths_;
  Matrix<float> excess_;
  Matrix<float> undecided_;
};

PYFASTSUB_END_KERNELS
