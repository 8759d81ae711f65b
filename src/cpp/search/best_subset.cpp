#include "search/best_subset.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>
#include <utility>

#include "kernels/kernels.hpp"
#include "search/reduction.hpp"
#include "search/scorer.hpp"
#include "search/sieve.hpp"
#include "stepwise/stepwise.hpp"

namespace pyfastsub {
namespace {

// Rough costs of the ways to solve a sub-problem, in subsets scored by the Gray-code kernel.
class Costs {
 public:
  Costs(const Problem& problem, Method method, std::span<const int> widths, int n_free, int depth)
      : method_(method),
        n_terms_(static_cast<int>(widths.size())),
        depth_(depth),
        reduction_(2e4 + (1.0 * std::min(problem.n_rows, n_free) * n_free * n_free)),
        growing_(3 * count_subsets(widths, depth)) {}

  // Scoring every small subset, whatever the conditioning.
  double growing() const { return growing_; }

  // Branching until this many columns are gone, each branch with a reduction and a search of its
  // own.
  double branching(int n_awkward, double max_branches, double search = 0) const {
    double branches = 1;
    for (int step = 1; step <= std::min(n_awkward, depth_); ++step) {
      branches *= static_cast<double>(n_awkward + depth_ + 1 - step) / step;
    }
    const double walking = method_ == Method::kExhaustive ? std::exp2(n_terms_) : 0;
    return (std::min(branches, max_branches) * (reduction_ + search)) + walking;
  }

 private:
  Method method_;
  int n_terms_;
  int depth_;
  double reduction_;
  double growing_;
};

int surplus_columns(const Problem& problem, int n_columns) {
  return static_cast<int>(std::max(n_columns - problem.dimension, 0.0));
}

// How many of the dependencies share no free term, and in how many ways they can all be broken.
std::pair<int, double> separate_dependencies(const Problem& problem, Subproblem part) {
  int count = 0;
  double n_remedies = 1;
  for (const Dependency& dependency : problem.dependencies) {
    std::set<int> terms{problem.term_of[dependency.column]};
    for (const int column : dependency.on) {
      terms.insert(problem.term_of[column]);
    }
    std::erase_if(terms, [&](int term) { return part.choices[term] == Choice::kIn; });
    if (terms.size() > 1 &&
        std::ranges::all_of(terms, [&](int term) { return part.choices[term] == Choice::kFree; })) {
      ++count;
      n_remedies *= static_cast<double>(terms.size());
      for (const int term : terms) {
        part.choices[term] = Choice::kOut;
      }
    }
  }
  return {count, n_remedies};
}

// Growing subsets of nearly dependent columns needs a QR for many of them.
constexpr double kSlowdownAmongDependencies = 1000;

class Planner {
 public:
  Planner(const Problem& problem, const std::vector<int>& included, Method method,
          Incumbents& incumbents, Worker& worker)
      : problem_(problem),
        method_(method),
        incumbents_(incumbents),
        worker_(worker),
        reduction_(problem, worker),
        reduced_(reduction_.reduced()),
        scorer_(problem, included, incumbents, worker) {}

  void solve(Subproblem part) {
    part_ = std::move(part);
    reduction_.list(part_);
    close_hopeless_sizes();
    if (done() || reduction_.fit_fixed() > 0) {
      return;
    }
    settle(reduced_.fixed);
    if (done()) {
      return;
    }

    const bool perfect = reduced_.fixed_rss == 0 || only_saturated_size_stays();
    const int surplus = surplus_columns(problem_, n_fixed() + reduced_.n_free());
    const double slowdown = problem_.dependencies.empty() ? 1 : kSlowdownAmongDependencies;
    if (!perfect &&
        (part_.lead != Subproblem::kAnyLead || cheaper_to_grow(surplus, kInfinity, slowdown))) {
      grow();
      return;
    }

    // The shift for rounding errors must stay far below the smallest eigenvalue.
    const Conditioning conditioning =
        reduction_.fit_free(0.01 / cross_product_error(reduced_.n_free(), reduced_.n_free()));
    part_.lower.resize(std::min<std::size_t>(part_.lower.size(), conditioning.max_rank + 1));
    if (done()) {
      return;
    }
    if (perfect) {  // All models here tie, and the one with the earliest columns wins.
      branch(problem_.term_of[std::ranges::min(reduced_.free)]);
    } else if (conditioning.n_awkward == 0) {
      solve_well_conditioned();
    } else if (cheaper_to_grow(conditioning.n_awkward, conditioning.n_remedies,
                               kSlowdownAmongDependencies)) {
      grow();
    } else {
      branch(conditioning.awkward_term);
    }
  }

 private:
  int n_fixed() const { return static_cast<int>(reduced_.fixed.size()); }
  int depth() const { return part_.largest_open() - n_fixed(); }
  bool done() const { return part_.largest_open() < 0; }
  void branch(int term) { worker_.branch(problem_, std::move(part_), term); }
  Sieve sieve() { return {problem_, part_, reduction_, scorer_}; }

  bool cheaper_to_grow(int n_awkward, double max_branches, double slowdown) const {
    const Costs costs(problem_, method_, reduced_.widths, reduced_.n_free(), depth());
    return slowdown * costs.growing() < costs.branching(n_awkward, max_branches);
  }

  // Deals with a size that has only this model.
  void settle(const Columns& columns) {
    const int size = static_cast<int>(columns.size());
    if (part_.open(size)) {
      scorer_.consider(columns);
      part_.close(size);
    }
  }

  // Whether a model of this size could have columns that come before those of a perfect incumbent.
  bool could_win_tie(int size) const {
    Columns earliest = reduced_.free;
    std::ranges::sort(earliest);
    earliest.resize(size - n_fixed());
    earliest.insert(earliest.end(), reduced_.fixed.begin(), reduced_.fixed.end());
    std::ranges::sort(earliest);
    return incumbents_.could_displace(earliest);
  }

  void close_hopeless_sizes() {
    ReachableSizes reachable;
    for (const int width : reduced_.widths) {
      reachable.add(width);
    }
    for (int size = part_.largest_open(); size >= 0; --size) {
      const double limit = incumbents_.limit(size);
      if (!reachable.contains(size - n_fixed()) || part_.lower[size] > limit ||
          (limit <= kPerfectFit && !could_win_tie(size))) {
        part_.close(size);
      }
    }
  }

  // Every model that spans all columns fits as they do. If that is perfectly, such models are best
  // tried in the order of their columns, so other sizes are parted from them.
  bool only_saturated_size_stays() {
    const int size = static_cast<int>(problem_.basis.size());
    if (problem_.full_rank || problem_.basis_rss > 0 || !part_.open(size)) {
      return false;
    }
    Subproblem others = part_;
    others.close(size);
    if (others.largest_open() >= 0) {
      const double lower = part_.lower[size];
      std::ranges::fill(part_.lower, kInfinity);
      part_.lower[size] = lower;
      part_.share = 0;
      worker_.hand_back(std::move(others));
    }
    return true;
  }

  void solve_well_conditioned() {
    reduction_.triangulate();
    const double floor = reduction_.margin().below(reduction_.margin().full_rss);
    const int full_size = reduction_.fit().size();
    if (part_.open(full_size) && floor <= incumbents_.limit(full_size)) {
      settle(reduction_.fit().columns());
    }
    if (done()) {
      return;
    }
    if (method_ == Method::kBound) {
      for (double& lower : part_.lower) {
        lower = std::max(lower, floor);
      }
    }
    Sieve filter = sieve();
    if (filter.unresolved()) {
      // Fixing what explains y brings the remaining differences into view.
      branch(reduction_.strongest_term());
    } else if (method_ == Method::kBound) {
      branch_and_bound(filter, worker_);
    } else if (const int term = term_to_split_walk(problem_, part_, reduced_); term >= 0) {
      branch(term);
    } else {
      try {
        walk_for_best(filter, worker_);
      } catch (const WalkAbandoned&) {
        branch(reduced_.terms.front());  // so that the next attempt has less to do
      }
    }
  }

  void grow() {
    constexpr double kMostSubsetsPerTerm = 3e7;  // keeps the kernel able to stop in good time
    constexpr int kMostCrossProducts = 1 << 24;  // 128 MB
    const int affordable_rows = kMostCrossProducts / reduced_.n_free();
    if (part_.lead == Subproblem::kAnyLead && depth() > 2) {
      const std::span<const int> widths = reduced_.widths;
      const double with_first = count_subsets(widths.subspan(1), depth() - widths.front());
      if (with_first > kMostSubsetsPerTerm || affordable_rows < reduced_.n_free()) {
        worker_.branch(problem_, part_, reduced_.terms.front(),
                       with_first / count_subsets(widths, depth()));
        return;
      }
    }
    reduction_.project(depth());
    Sieve filter = sieve();
    // Pairs need each row of cross-products only once, so a few at a time will do.
    grow_small_subsets(filter, depth() == 2 ? affordable_rows / 16 : reduced_.n_free(), worker_);
  }

  const Problem& problem_;
  Method method_;
  Incumbents& incumbents_;
  Worker& worker_;
  Reduction reduction_;
  const Reduced& reduced_;
  Scorer scorer_;
  Subproblem part_;
};

}  // namespace

void start_search(const Problem& problem, const std::vector<int>& included, double seconds,
                  Incumbents& incumbents, Heartbeat& heartbeat) {
  Stepper stepper(problem, included, true, heartbeat);
  LeastSquares scorer(problem);
  bool has_choice = false;  // of a size that may be chosen
  const auto in_time = [&] { return heartbeat.seconds() < seconds; };
  const auto improve_and_offer = [&] {
    const bool wanted = incumbents.wants(stepper.size());
    has_choice |= wanted;
    if (in_time()) {
      stepper.descend();
    } else if (!wanted) {
      return;
    }
    Columns columns = stepper.columns();
    std::ranges::sort(columns);
    if (!incumbents.holds(columns)) {
      scorer.fit(columns);
      incumbents.offer({std::move(columns), scorer.rss()});
    }
  };
  // Sizes that cannot win only fill the path, so they are left out where they would be slow.
  const auto worth_growing = [&] {
    constexpr double kCheapWork = 3e7;
    bool larger_may_win = false;
    for (int size = stepper.size() + 1; size <= incumbents.max_size(); ++size) {
      larger_may_win |= incumbents.limit(size) >= problem.basis_rss;
    }
    return larger_may_win || 1.0 * stepper.size() * problem.n_rows * problem.response < kCheapWork;
  };
  improve_and_offer();
  while ((in_time() || !has_choice) && worth_growing() && stepper.add_best(incumbents.max_size())) {
    improve_and_offer();
  }
  while (in_time() && stepper.remove_worst()) {
    improve_and_offer();
  }
}

std::vector<Subproblem> search(const Problem& problem, const std::vector<int>& included,
                               Method method, std::vector<Subproblem> parts, Budget budget,
                               Incumbents& incumbents, Heartbeat& heartbeat) {
  const auto make_solver = [&](Worker& worker) -> Solver {
    return [planner = std::make_shared<Planner>(problem, included, method, incumbents, worker)](
               Subproblem part) { planner->solve(std::move(part)); };
  };
  return run_in_parallel(std::move(parts), budget, make_solver, heartbeat);
}

double least_work(const Problem& problem, Method method, const std::vector<int>& included,
                  int max_size) {
  const Subproblem whole = Subproblem::whole(problem, included, max_size);
  std::vector<int> widths;
  int n_fixed = 0;
  int n_free = 0;
  for (int term = 0; term < problem.n_terms(); ++term) {
    const int width = problem.terms[term].width();
    if (whole.choices[term] == Choice::kIn) {
      n_fixed += width;
    } else {
      n_free += width;
      widths.push_back(width);
    }
  }
  const Costs costs(problem, method, widths, n_free, max_size - n_fixed);
  const auto [n_dependencies, n_remedies] = separate_dependencies(problem, whole);
  // Both are rough fits to timings, the first on the high side since its cure is easy. The bound is
  // at its weakest on a square system.
  constexpr double kShortestSearch = 5e5;
  const int surplus = surplus_columns(problem, n_fixed + n_free);
  const double square_search = surplus > 0 ? std::pow(costs.growing(), 0.45) : 0;
  return std::min(costs.growing(),
                  std::max(costs.branching(surplus, kInfinity, square_search),
                           costs.branching(n_dependencies, n_remedies, kShortestSearch)));
}

}  // namespace pyfastsub
