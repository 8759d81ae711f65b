// Decides which columns share a block. A block can take from H the entries among its own columns,
// so it should hold the largest.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "kernels/block.hpp"
#include "kernels/node.hpp"
#include "simd/target.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

class BlockGrouping {
 public:
  BlockGrouping(std::span<const int> term_of, Worker& worker)
      : term_of_(term_of), worker_(worker) {}

  static void dissolve(Node& node) {
    node.blocks.clear();
    for (int column = 0; column < node.n_free(); ++column) {
      node.blocks.push_back({.width = 1, .columns = {column}});
    }
    node.ceiling_age = 0;
  }

  // Joins the closest two blocks that fit in one, until none do.
  void join(Node& node) {
    open_.clear();
    for (Block& block : node.blocks) {
      if (block.width > 0 && block.width < kSlots) {
        open_.push_back(&block);
      }
    }
    const int count = static_cast<int>(open_.size());
    ties_.reshape(count, count);
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j < i; ++j) {
        ties_[i][j] = ties_[j][i] = fit_together(i, j) ? tie(node, *open_[i], *open_[j]) : kApart;
      }
      ties_[i][i] = kApart;
    }
    while (join_closest()) {
      if (count > 64) {
        worker_.poll();
      }
    }
    std::erase_if(node.blocks, [](const Block& block) { return block.width == 0; });
  }

 private:
  static constexpr float kApart = -1;

  bool fit_together(int i, int j) const {
    const int first = open_[i]->width;
    const int second = open_[j]->width;
    return i != j && first > 0 && second > 0 && first + second <= kSlots;
  }

  // Partial correlations count most, but plain ones help, and a term is best kept together.
  float tie(const Node& node, const Block& first, const Block& second) const {
    constexpr double kWeightOfPlain = 0.5;
    double total = 0;
    for (const int i : first.used()) {
      for (const int j : second.used()) {
        const double mixed =
            (kWeightOfPlain * node.gram.correlation(i, j)) - node.inverse.correlation(i, j);
        total += (mixed * mixed) + (term_of_[node.places[i]] == term_of_[node.places[j]] ? 1 : 0);
      }
    }
    return total;
  }

  bool join_closest() {
    const int count = ties_.rows();
    float closest = kApart;
    int kept = 0;
    int gone = 0;
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j < i && open_[i]->width > 0; ++j) {
        if (ties_[i][j] > closest) {
          closest = ties_[i][j];
          kept = j;
          gone = i;
        }
      }
    }
    if (kept == gone) {
      return false;
    }
    open_[kept]->join(*open_[gone]);
    open_[gone]->width = 0;
    for (int i = 0; i < count; ++i) {
      ties_[i][kept] = ties_[kept][i] =
          fit_together(i, kept) ? ties_[kept][i] + ties_[gone][i] : kApart;
      ties_[i][gone] = ties_[gone][i] = kApart;
    }
    return true;
  }

  std::span<const int> term_of_;
  Worker& worker_;
  std::vector<Block*> open_;
  Matrix<float> ties_;
};

PYFASTSUB_END_KERNELS
