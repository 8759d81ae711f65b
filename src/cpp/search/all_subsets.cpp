#include "search/all_subsets.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "reduction/reduction.hpp"
#include "search/walk_plan.hpp"

namespace pyfastsub {
namespace {

// The term to branch on before the walk can be trusted with the sub-problem, or -1.
int term_to_split(const Problem& problem, const Subproblem& part, Reduction& reduction) {
  const Reduced& reduced = reduction.reduced();
  if (const int term = empty_or_bulky_term(problem, reduced); term >= 0) {
    return term;
  }
  if (const int term = ill_conditioned_term(reduction); term >= 0) {
    return term;
  }
  return term_to_split_walk(problem, part, reduced);
}

// Calls walk(part, reduction, worker, totals) on sub-problems that cover `parts`, with one copy of
// `totals`, which must start empty, for each thread. No free column in them is aliased, so every
// subset of the free terms makes a model if the fixed ones do.
template <class Totals, class Walk, class Merge>
std::vector<Subproblem> walk_all(const Problem& problem, bool idle_terms_too,
                                 std::vector<Subproblem> parts, Budget budget, Totals& totals,
                                 Heartbeat& heartbeat, Walk walk, Merge merge) {
  std::mutex mutex;  // protects `copies`
  std::deque<Totals> copies;
  const auto make_solver = [&](Worker& worker) -> Solver {
    const std::scoped_lock lock(mutex);
    return [&, own = &copies.emplace_back(totals),
            reduction = std::make_shared<Reduction>(problem, worker)](Subproblem part) {
      const Rules& rules = problem.rules;
      reduction->fit_fixed(part, !problem.is_full_rank());
      if (!idle_terms_too && has_idle_term(problem, part, *reduction)) {
        return;
      }
      int term = idle_terms_too ? -1 : term_that_needs_idle_one(problem, part, *reduction);
      if (term < 0) {
        reduction->list_free(part);
        term = term_to_split(problem, part, *reduction);
      }
      if (term >= 0) {
        worker.branch(rules, std::move(part), term);
      } else {
        reduction->triangulate();
        walk(part, *reduction, worker, *own);
      }
    };
  };
  parts = run_in_parallel(std::move(parts), budget, make_solver, heartbeat).parts;
  for (const Totals& copy : copies) {
    merge(totals, copy);
  }
  return parts;
}

template <class T, class Combine = std::plus<>>
void combine_into(std::vector<T>& totals, const std::vector<T>& more, Combine combine = {}) {
  std::ranges::transform(totals, more, totals.begin(), combine);
}

}  // namespace

std::vector<Subproblem> sum_r_squared(const Problem& problem, const std::vector<double>& factors,
                                      std::vector<Subproblem> parts, Budget budget,
                                      std::vector<double>& totals, Heartbeat& heartbeat) {
  totals.assign(problem.n_terms(), 0);
  const auto walk = [&](const Subproblem& /*part*/, const Reduction& reduction, Worker& worker,
                        std::vector<double>& own) {
    const Reduced& reduced = reduction.reduced();
    const Tally walked =
        walk_for_shares(reduced, std::span(factors).subspan(reduced.fixed_terms.size()), worker);
    for (const int term : reduced.fixed_terms) {
      own[term] += walked.weight;
    }
    for (int position = 0; position < reduced.n_terms(); ++position) {
      own[reduced.terms[position]] += walked.inclusion[position];
    }
  };
  const auto merge = [](std::vector<double>& all, const std::vector<double>& more) {
    combine_into(all, more);
  };
  return walk_all(problem, true, std::move(parts), budget, totals, heartbeat, walk, merge);
}

std::vector<Subproblem> count_by_rss(const Problem& problem, std::vector<Subproblem> parts,
                                     Budget budget, Spread& totals, Heartbeat& heartbeat) {
  const int n_sizes = problem.root.response + 1;
  totals.counts.assign(n_sizes * totals.n_bins, 0);
  totals.lowest.assign(n_sizes, kInfinity);
  totals.highest.assign(n_sizes, -kInfinity);
  const auto walk = [](const Subproblem& /*part*/, const Reduction& reduction, Worker& worker,
                       Spread& own) { walk_for_spread(reduction.reduced(), own, worker); };
  const auto merge = [](Spread& all, const Spread& more) {
    combine_into(all.counts, more.counts);
    combine_into(all.lowest, more.lowest, std::ranges::min);
    combine_into(all.highest, more.highest, std::ranges::max);
  };
  return walk_all(problem, false, std::move(parts), budget, totals, heartbeat, walk, merge);
}

}  // namespace pyfastsub
