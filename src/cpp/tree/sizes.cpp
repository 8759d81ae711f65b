#include "tree/sizes.hpp"

#include <algorithm>
#include <numeric>

namespace pyfastsub {

std::vector<double> count_by_size(std::span<const int> widths, int max_size) {
  if (max_size < 0) {
    return {};
  }
  std::vector<double> counts(max_size + 1);
  counts[0] = 1;
  for (const int width : widths) {
    for (int size = max_size; size >= width; --size) {
      counts[size] += counts[size - width];
    }
  }
  return counts;
}

double count_subsets(std::span<const int> widths, int max_size) {
  const std::vector<double> counts = count_by_size(widths, max_size);
  return std::accumulate(counts.begin(), counts.end(), 0.0);
}

void ReachableSizes::add(int width) {
  if (width < 64) {
    small_sums_ |= small_sums_ << width;
  }
  divisor_ = divisor_ == 1 ? 1 : std::gcd(divisor_, width);
  total_ += width;
}

bool ReachableSizes::contains(int size) const {
  const int smaller_side = std::min(size, total_ - size);  // the terms taken, or those left
  if (smaller_side < 0) {
    return false;
  }
  return smaller_side < 64 ? ((small_sums_ >> smaller_side) & 1) != 0 : size % divisor_ == 0;
}

}  // namespace pyfastsub
