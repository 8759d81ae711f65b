// The unit of work for threads and clusters: the same problem with some terms in and some out.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "base/problem.hpp"

namespace pyfastsub {

enum class Choice : std::uint8_t { kFree, kIn, kOut };

struct Subproblem {
  static constexpr int kAnyLead = std::numeric_limits<int>::max();

  static Subproblem whole(const Problem& problem, const std::vector<int>& included, int max_size);

  // Each takes along the terms that the hierarchy ties to this one.
  void include(const Problem& problem, int term);
  void exclude(const Problem& problem, int term);

  // Whether models of this size are still to be searched.
  bool open(int size) const { return size < lower.size() && lower[size] < kInfinity; }
  void close(int size) { lower[size] = kInfinity; }
  int largest_open() const;  // -1 if there is none

  std::vector<Choice> choices;  // per term
  std::vector<double> lower;    // per size: no model here has a smaller RSS
  double share = 1;             // of the whole job, for the progress bar
  // Only models with a free term before this place in Problem::order belong here.
  int lead = kAnyLead;
};

// The number of ways to pick terms of these widths with at most `max_size` columns in all.
double count_subsets(std::span<const int> widths, int max_size);

// Which sizes terms of given widths can add up to. It errs only by allowing too many.
class ReachableSizes {
 public:
  void add(int width);
  bool contains(int size) const;

 private:
  std::uint64_t small_sums_ = 1;  // one bit for each sum below 64
  int divisor_ = 0;
  int total_ = 0;
};

}  // namespace pyfastsub
