#include "search/costs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "tree/sizes.hpp"

namespace pyfastsub {
namespace {

// How many of the dependencies share no free term, and in how many ways they can all be broken.
std::pair<int, double> separate_dependencies(const Problem& problem, Method method,
                                             Choices choices) {
  int count = 0;
  double n_ways_out = 1;
  for (const Dependency& dependency : problem.basis.dependencies) {
    std::set<int> terms{problem.term_of[dependency.column]};
    for (const int column : dependency.on) {
      terms.insert(problem.term_of[column]);
    }
    std::erase_if(terms, [&](int term) { return choices[term] == Choice::kIn; });
    // Branch and bound takes those among plain terms as they are.
    const auto is_plain = [&](int term) { return problem.is_exchangeable(term); };
    const bool is_harmless = method == Method::kBound && std::ranges::all_of(terms, is_plain);
    if (terms.size() > 1 && !is_harmless &&
        std::ranges::all_of(terms, [&](int term) { return choices[term] == Choice::kFree; })) {
      ++count;
      n_ways_out *= static_cast<double>(terms.size());
      for (const int term : terms) {
        choices[term] = Choice::kOut;
      }
    }
  }
  return {count, n_ways_out};
}

}  // namespace

Costs::Costs(const Problem& problem, Method method, std::span<const int> widths, int depth)
    : depth_(depth), walking_(method == Method::kExhaustive ? std::exp2(widths.size()) : 0) {
  const double n_free = std::reduce(widths.begin(), widths.end());
  const double mean_width = n_free / std::max<double>(widths.size(), 1);
  reduction_ = 2e4 + (std::min<double>(problem.root.n_rows, n_free) * n_free * n_free);
  growing_ = 3 * count_subsets(widths, depth) * std::max(std::pow(mean_width, 3) / 4, 1.0);
}

double Costs::branching(int n_dependent, double max_branches, double search) const {
  double branches = 1;
  for (int step = 1; step <= std::min(n_dependent, depth_); ++step) {
    branches *= static_cast<double>(n_dependent + depth_ + 1 - step) / step;
  }
  return (std::min(branches, max_branches) * (reduction_ + search)) + walking_;
}

double least_work(const Problem& problem, Method method, int max_size) {
  const Choices choices = problem.whole(max_size).choices;
  std::vector<int> widths;
  int n_fixed = 0;
  for (int term = 0; term < problem.n_terms(); ++term) {
    if (choices[term] == Choice::kIn) {
      n_fixed += problem.terms[term].width();
    } else if (choices[term] == Choice::kFree) {
      widths.push_back(problem.terms[term].width());
    }
  }
  const Costs costs(problem, method, widths, max_size - n_fixed);
  const auto [n_dependencies, n_ways_out] = separate_dependencies(problem, method, choices);
  // Both are rough fits to timings, the first on the high side since its cure is easy. The bound is
  // at its weakest on a square system.
  constexpr double kShortestSearch = 5e5;
  const int n_columns = std::reduce(widths.begin(), widths.end(), n_fixed);
  const int surplus = std::max(n_columns - problem.root.dimension, 0);
  const double square_search = surplus > 0 ? std::pow(costs.growing(), 0.45) : 0;
  // However wide the terms, there are only so many sets of them.
  const double n_sets = std::exp2(widths.size());
  return std::min(costs.growing(),
                  std::max(costs.branching(surplus, n_sets, square_search),
                           costs.branching(n_dependencies, n_ways_out, kShortestSearch)));
}

}  // namespace pyfastsub
