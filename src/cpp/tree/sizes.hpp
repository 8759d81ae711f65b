// The sizes that terms of given widths add up to.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pyfastsub {

// For each size up to `max_size`, the number of ways to pick terms with that many columns in all.
std::vector<double> count_by_size(std::span<const int> widths, int max_size);
// The sum of those.
double count_subsets(std::span<const int> widths, int max_size);

// A quicker test of whether a size can be reached. It errs only by allowing too many.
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
