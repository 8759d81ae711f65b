#include "search/best_subset.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/kernels.hpp"
#include "reduction/reduction.hpp"
#include "reduction/scorer.hpp"
#include "reduction/sieve.hpp"
#include "tree/sizes.hpp"

namespace pyfastsub {
namespace {

// Growing subsets of nearly dependent columns needs a QR for many of them.
constexpr double kSlowdownAmongDependencies = 1000;

class Planner {
 public:
  Planner(const Problem& problem, Method method, Incumbents& incumbents, Worker& worker)
      : problem_(problem),
        method_(method),
        incumbents_(incumbents),
        worker_(worker),
        reduction_(problem, worker),
        reduced_(reduction_.reduced()),
        scorer_(problem, incumbents, worker) {}

  void solve(Subproblem part) {
    const double before = reduction_.fit().work();
    part_ = std::move(part);
    plan();
    worker_.spend(reduction_.fit().work() - before);
  }

 private:
  void plan() {
    if (!reduce()) {
      return;
    }
    const bool has_lead = part_.lead != Subproblem::kAnyLead;
    if (const int term = term_for_no_kernel(); term >= 0 && !has_lead) {
      branch(term);
      return;
    }

    const bool perfect = reduced_.fixed_rss == 0 || only_saturated_size_stays();
    const int surplus = std::max(n_fixed() + reduced_.n_free() - problem_.root.dimension, 0);
    const double slowdown = problem_.basis.dependencies.empty() ? 1 : kSlowdownAmongDependencies;
    if (!perfect &&
        (has_lead || (!lacks_bound() && cheaper_to_grow(surplus, kInfinity, slowdown)))) {
      grow();
      return;
    }

    // The shift for rounding errors must stay far below the smallest eigenvalue.
    const double max_inflation = 0.01 / cross_product_error(reduced_.n_free(), reduced_.n_free());
    const Conditioning conditioning = reduction_.fit_free(max_inflation);
    part_.lower.resize(std::min<std::size_t>(part_.lower.size(), conditioning.max_rank + 1));
    raise_lower_bounds(conditioning.least_rss);
    if (done()) {
      return;
    }
    if (perfect) {  // All models here tie, and the one with the earliest terms wins.
      branch(std::ranges::min(reduced_.terms));
      return;
    }
    const int obstacle = conditioning.n_dependent > 0 && method_ == Method::kBound
                             ? reduction_.separate_dependencies(max_inflation)
                             : conditioning.term_to_blame;
    if (obstacle < 0) {
      solve_well_conditioned();
    } else if (cheaper_to_grow(conditioning.n_dependent, conditioning.n_ways_out,
                               kSlowdownAmongDependencies)) {
      grow();
    } else {
      branch(obstacle);
    }
  }

  int n_fixed() const { return reduced_.n_fixed(); }
  int depth() const { return part_.largest_open() - n_fixed(); }
  bool done() const { return part_.largest_open() < 0; }
  void branch(int term) { worker_.branch(problem_.rules, std::move(part_), term); }
  Sieve sieve() { return {problem_, part_, reduction_, scorer_}; }

  // Fits the fixed terms and lists the free ones. False if that leaves nothing to search.
  bool reduce() {
    close_beaten_sizes();
    if (done()) {
      return false;
    }
    reduction_.fit_fixed(part_);
    // A term that is idle here is idle beside any further terms too.
    const auto may_leave = [&](int term) { return problem_.rules.may_leave(part_.choices, term); };
    if (depth() < 0 || reduction_.idle_term(may_leave) >= 0) {
      return false;
    }
    settle(reduced_.fixed_terms, n_fixed());
    reduction_.list_free_that_fit(part_);
    close_unreachable_sizes();
    return !done();
  }

  // A free term that adds no column, or so many that the kernels would be slow, or -1.
  int term_for_no_kernel() const {
    for (int index = 0; index < reduced_.n_terms(); ++index) {
      if (reduced_.widths[index] == 0 || problem_.terms[reduced_.terms[index]].is_bulky) {
        return reduced_.terms[index];
      }
    }
    return -1;
  }

  // Growing subsets gives none, and a deep search may be stopped before it ends.
  bool lacks_bound() const {
    return !problem_.is_full_rank() && problem_.basis.rss > 0 && method_ == Method::kBound &&
           depth() > 3 && part_.lower[part_.largest_open()] == 0;
  }

  bool cheaper_to_grow(int n_dependent, double max_branches, double slowdown) const {
    const Costs costs(problem_, method_, reduced_.widths, depth());
    return slowdown * costs.growing() < costs.branching(n_dependent, max_branches);
  }

  // Deals with a size that has only this model.
  void settle(Terms terms, int size) {
    if (part_.open(size)) {
      std::ranges::sort(terms);
      scorer_.consider(std::move(terms), size);
      part_.close(size);
    }
  }

  void close_beaten_sizes() {
    for (int size = part_.largest_open(); size >= 0; --size) {
      if (part_.lower[size] > incumbents_.limit(size)) {
        part_.close(size);
      }
    }
  }

  // The exhaustive method uses no bound, so that it can check the other.
  void raise_lower_bounds(double floor) {
    if (method_ == Method::kBound) {
      for (double& lower : part_.lower) {
        lower = std::max(lower, floor);
      }
      close_beaten_sizes();
    }
  }

  // Whether a model of this size could have terms that come before those of a perfect incumbent.
  bool could_win_tie(int size) const {
    return incumbents_.could_displace(
        problem_.rules.earliest(reduced_.fixed_terms, reduced_.terms, size - n_fixed()), size);
  }

  void close_unreachable_sizes() {
    const bool has_wide_terms = reduced_.n_terms() != reduced_.n_free();
    const std::vector<double> counts =
        count_by_size(reduced_.widths, has_wide_terms && !problem_.may_overlap ? depth() : -1);
    const int room = problem_.rules.most_columns(reduced_.terms, reduced_.widths);
    for (int size = part_.largest_open(); size >= 0; --size) {
      const int added = size - n_fixed();
      const bool is_reachable = added > 0 && added <= room && (counts.empty() || counts[added] > 0);
      if (!is_reachable || (incumbents_.limit(size) <= kPerfectFit && !could_win_tie(size))) {
        part_.close(size);
      }
    }
  }

  // Every model that spans all columns fits as they do. If that is perfectly, such models are best
  // tried in the order of their terms, so other sizes are parted from them.
  bool only_saturated_size_stays() {
    const int size = problem_.basis.rank();
    if (problem_.is_full_rank() || problem_.basis.rss > 0 || !part_.open(size)) {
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
    if (reduced_.sets.empty() && part_.open(full_size) && floor <= incumbents_.limit(full_size)) {
      Terms all = reduced_.fixed_terms;
      all.insert(all.end(), reduced_.terms.begin(), reduced_.terms.end());
      settle(std::move(all), full_size);
    }
    raise_lower_bounds(floor);
    if (done()) {
      return;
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
        branch(reduction_.strongest_term());
      }
    }
  }

  void grow() {
    constexpr double kMostSubsetsPerTerm = 3e7;  // keeps the kernel able to stop in good time
    constexpr int kMostCrossProducts = 1 << 24;  // 128 MB
    const int affordable_rows = kMostCrossProducts / reduced_.n_free();
    const bool needs_all_rows = depth() > 2 || (depth() == 2 && problem_.may_overlap);
    if (part_.lead == Subproblem::kAnyLead && needs_all_rows) {
      const std::span<const int> widths = reduced_.widths;
      const double with_first = count_subsets(widths.subspan(1), depth() - widths.front());
      if (with_first > kMostSubsetsPerTerm || affordable_rows < reduced_.n_free()) {
        worker_.branch(problem_.rules, part_, reduced_.terms.front(),
                       with_first / count_subsets(widths, depth()));
        return;
      }
    }
    reduction_.project(depth() + 1);
    Sieve filter = sieve();
    // Pairs need each row of cross-products only once, so a few at a time will do.
    const bool in_batches = depth() == 2 && !needs_all_rows;
    grow_small_subsets(filter, in_batches ? affordable_rows / 16 : reduced_.n_free(), worker_);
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

Remainder search(const Problem& problem, Method method, std::vector<Subproblem> parts,
                 Budget budget, Incumbents& incumbents, Heartbeat& heartbeat) {
  const auto make_solver = [&](Worker& worker) -> Solver {
    return [planner = std::make_shared<Planner>(problem, method, incumbents, worker)](
               Subproblem part) { planner->solve(std::move(part)); };
  };
  return run_in_parallel(std::move(parts), budget, make_solver, heartbeat);
}

}  // namespace pyfastsub
