#include "search/subproblem.hpp"

#include <algorithm>
#include <numeric>

namespace pyfastsub {

Subproblem Subproblem::whole(const Problem& problem, const std::vector<int>& included,
                             int max_size) {
  Subproblem part{std::vector(problem.n_terms(), Choice::kFree), std::vector(max_size + 1, 0.0)};
  for (const int term : included) {
    part.include(problem, term);
  }
  return part;
}

void Subproblem::include(const Problem& problem, int term) {
  choices.at(term) = Choice::kIn;
  for (const int needed : problem.terms[term].needs) {
    choices[needed] = Choice::kIn;
  }
}

void Subproblem::exclude(const Problem& problem, int term) {
  choices[term] = Choice::kOut;
  for (const int dependent : problem.terms[term].dependents) {
    choices[dependent] = Choice::kOut;
  }
}

int Subproblem::largest_open() const {
  int size = static_cast<int>(lower.size()) - 1;
  while (size >= 0 && !open(size)) {
    --size;
  }
  return size;
}

double count_subsets(std::span<const int> widths, int max_size) {
  if (max_size < 0) {
    return 0;
  }
  std::vector<double> of_size(max_size + 1);
  of_size[0] = 1;
  for (const int width : widths) {
    for (int size = max_size; size >= width; --size) {
      of_size[size] += of_size[size - width];
    }
  }
  return std::accumulate(of_size.begin(), of_size.end(), 0.0);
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
