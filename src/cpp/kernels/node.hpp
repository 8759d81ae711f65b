// A node of the branch-and-bound tree: some columns fixed in, some dropped, the rest free.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/assert.hpp"
#include "base/matrix.hpp"
#include "kernels/block.hpp"
#include "kernels/quadratic.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"

PYFASTSUB_BEGIN_KERNELS

// A fit whose matrix is kept whole and symmetric, so that any column can go next.
class SymmetricFit : public Quadratic {
 public:
  void copy(const SymmetricFit& from) {
    reshape(from.count, from.count);
    rss = from.rss;
    const int width = static_cast<int>(matrix.stride());
    std::copy_n(from.diagonal(), width, diagonal());
    std::copy_n(from.linear(), width, linear());
    for (int row = 0; row < count; ++row) {
      const double* source = from.matrix[row];
      double* target = matrix[row];
      for (int entry = 0, end = count; entry < end; entry += kLanes) {
        store(target + entry, load(source + entry));
      }
    }
  }

  double correlation(int i, int j) const {
    return matrix[i][j] / std::sqrt(diagonal()[i] * diagonal()[j]);
  }

  // Moves the last column into the place of this one.
  void remove(int column) {
    PYFASTSUB_ASSERT(0 <= column && column < count);
    const int last = --count;
    for (int row = 0; row <= last; ++row) {
      matrix[row][column] = matrix[row][last];
      matrix[row][last] = 0;
    }
    std::copy_n(matrix[last], last, matrix[column]);
    diagonal()[column] = diagonal()[last];
    linear()[column] = linear()[last];
    diagonal()[last] = 1;
    linear()[last] = 0;
  }

  // Changes the variable of `column` to itself less `ratio` times that of `other`, and raises its
  // diagonal by a share `margin` of what went into it.
  void subtract(int column, double ratio, int other, double margin) {
    const double overlap = matrix[other][column];
    const double squares = diagonal()[column] + (ratio * ratio * diagonal()[other]);
    matrix[other][other] = diagonal()[other];
    for (int row = 0; row < count; ++row) {
      matrix[row][column] = matrix[column][row] -= ratio * matrix[other][row];
    }
    diagonal()[column] = ((1 + margin) * squares) - (2 * ratio * overlap);
    linear()[column] -= ratio * linear()[other];
  }

  // Removes the column by a rank-one update, and returns how far the RSS moves.
  double eliminate(int column, double* scratch) {
    const double pivot = diagonal()[column];
    const double inner = linear()[column];
    PYFASTSUB_ASSERT(pivot > 0);  // the planner hands over only well-conditioned columns
    std::copy_n(matrix[column], vector_start(count - 1) + kLanes, scratch);
    scratch[column] = scratch[count - 1];
    scratch[count - 1] = 0;
    remove(column);
    const double reciprocal = 1 / pivot;
    for (int row = 0, end = count; row < end; ++row) {
      subtract_multiple(matrix[row], matrix[row], scratch[row] * reciprocal, scratch, 0, end);
    }
    return eliminate_vectors(*this, scratch, pivot, inner, 0);
  }
};

// A model size that a node may still improve.
struct Target {
  int size;
  double lower;      // no model of this size under the node has a smaller RSS
  double bound = 0;  // the latest value of the perspective or block bound
  float cutoff = 0;  // the root of the price of dropping a column; zero until first estimated
  int row = 0;       // of Node::memory, with the bound's dual vector
};

// How many more columns of a dependent set a model must leave out, unless it leaves out the last.
// Any one alone leaves the same span, so where only the first of such ties matters, it takes two.
struct Debt {
  int n_owed = 0;
  bool is_intact = true;  // while none has been dropped
};

struct Node {
  // Rows of `memory`, which holds what the perspective bound inherits from the node's parent.
  static constexpr int kCeilingRow = 0;
  static constexpr int kUndecidedRow = 1;
  static constexpr int kFirstDualRow = 2;

  int n_free() const { return gram.count; }
  bool has_blocks() const { return !blocks.empty(); }
  bool has_intact_set() const { return std::ranges::any_of(debts, &Debt::is_intact); }
  int to_add(const Target& target) const { return target.size - n_fixed; }
  int to_drop(const Target& target) const { return n_fixed + n_free() - target.size; }

  // Takes over a parent's state, for the targets already listed here.
  void inherit(const Node& parent) {
    gram.copy(parent.gram);
    inverse.copy(parent.inverse);
    places = parent.places;
    n_fixed = parent.n_fixed;
    debts = parent.debts;
    blocks = parent.blocks;
    price = parent.price;
    ceiling_age = parent.ceiling_age;
    if (has_blocks()) {
      return;
    }
    memory.reshape(kFirstDualRow + static_cast<int>(targets.size()), n_free());
    int n_rows = 0;
    const auto copy_row = [&](int row) {
      std::copy_n(parent.memory[row], memory.stride(), memory[n_rows]);
      return n_rows++;
    };
    copy_row(kCeilingRow);
    copy_row(kUndecidedRow);
    for (Target& target : targets) {
      target.row = copy_row(target.row);
    }
  }

  void fix(int column, double* scratch) {
    gram.rss -= gram.eliminate(column, scratch);
    inverse.remove(column);
    ++n_fixed;
    forget(column, false);
  }

  void drop(int column, double* scratch) {
    inverse.rss += inverse.eliminate(column, scratch);
    gram.remove(column);
    forget(column, true);
  }

  // For a column whose coefficient has been moved onto the others of its set, at no cost.
  void drop_aliased(int column) {
    inverse.remove(column);
    gram.remove(column);
    forget(column, true);
    ceiling_age = 0;  // H may have grown
  }

  // With no free column in: their cross-products, and those with y.
  SymmetricFit gram;
  // With all in: the inverse of those cross-products, and the coefficients.
  SymmetricFit inverse;
  std::vector<int> places;  // in Reduced::free, of each free column
  int n_fixed = 0;
  std::vector<Debt> debts;  // per set of Reduced::sets
  std::vector<Target> targets;
  Matrix<float> memory;
  std::vector<Block> blocks;  // if there are any, the block bound has taken over from `memory`
  double price = 0;           // of a column, in the block bound
  int ceiling_age = 0;        // nodes since the ceiling was made afresh; zero asks for a new one
  int term_to_drop = -1;      // set while the branch that fixes this term is explored
  double share = 0;

 private:
  void forget(int column, bool dropped) {
    const int last = n_free();
    PYFASTSUB_ASSERT(inverse.count == last && places.size() == last + 1);
    places[column] = places[last];
    places.pop_back();
    if (has_blocks()) {
      for (Block& block : blocks) {
        block.forget(column, dropped, last);
      }
      return;
    }
    const auto move_last = [&](int row) {
      memory[row][column] = memory[row][last];
      memory[row][last] = 0;
    };
    move_last(kCeilingRow);
    move_last(kUndecidedRow);
    for (const Target& target : targets) {
      move_last(target.row);
    }
  }
};

PYFASTSUB_END_KERNELS
