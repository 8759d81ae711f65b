#include "search/all_subsets.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "reduction/reduction.hpp"

namespace pyfastsub {
namespace {

// No subset is scored again here, so the walk gets only sub-problems in which cross-products lose
// at most this factor in accuracy.
constexpr double kLargestLoss = 1e6;

// A free term that alone could keep an idle fixed one from leaving, or -1.
int term_that_needs_idle_one(const Rules& rules, const Subproblem& part,
                             const Reduction& reduction) {
  const auto dependent = [&](int term, Choice choice) {
    const Terms& dependents = rules.dependents(term);
    const auto found =
        std::ranges::find(dependents, choice, [&](int t) { return part.choices[t]; });
    return found == dependents.end() ? -1 : *found;
  };
  const int idle = reduction.idle_term([&](int term) {
    return dependent(term, Choice::kIn) < 0 && dependent(term, Choice::kFree) >= 0;
  });
  return idle < 0 ? -1 : dependent(idle, Choice::kFree);
}

// The term to branch on before the walk can be trusted with the sub-problem, or -1.
int term_to_split(const Problem& problem, const Subproblem& part, Reduction& reduction) {
  const Reduced& reduced = reduction.reduced();
  if (const auto empty = std::ranges::find(reduced.widths, 0); empty != reduced.widths.end()) {
    return reduced.terms[empty - reduced.widths.begin()];
  }
  if (reduced.n_terms() > 0 && problem.terms[reduced.terms.front()].is_bulky) {
    return reduced.terms.front();
  }
  const Conditioning conditioning = reduction.fit_free(kLargestLoss);
  if (conditioning.n_dependent > 0) {
    return conditioning.term_to_blame;
  }
  if (reduced.n_free() > 0 && reduction.fit().rss() * kLargestLoss < reduced.fixed_rss) {
    return reduction.strongest_term();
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
      const auto may_leave = [&](int term) { return rules.may_leave(part.choices, term); };
      if (!idle_terms_too && reduction->idle_term(may_leave) >= 0) {
        return;
      }
      int term = idle_terms_too ? -1 : term_that_needs_idle_one(rules, part, *reduction);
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

void merge_tallies(Tally& totals, const Tally& more) {
  totals.weight += more.weight;
  combine_into(totals.inclusion, more.inclusion);
  combine_into(totals.coefficients, more.coefficients);
}

void add_inclusion(const Subproblem& part, const Reduced& reduced, const Tally& walked,
                   Tally& totals) {
  totals.weight += walked.weight;
  for (int term = 0; term < part.choices.size(); ++term) {
    totals.inclusion[term] += part.choices[term] == Choice::kIn ? walked.weight : 0;
  }
  for (int position = 0; position < reduced.n_terms(); ++position) {
    totals.inclusion[reduced.terms[position]] += walked.inclusion[position];
  }
}

// Undoes the reduction's scaling, and solves for the fixed columns' coefficients.
void add_coefficients(const Reduction& reduction, const Tally& walked, Tally& totals) {
  const Reduced& reduced = reduction.reduced();
  const LeastSquares& fit = reduction.fit();
  const int n_fixed = reduced.n_fixed();
  std::vector<double> unexplained(n_fixed);
  for (int row = 0; row < n_fixed; ++row) {
    unexplained[row] = walked.weight * fit.rotated_response()[row];
  }
  for (int position = fit.size() - 1; position >= 0; --position) {
    const std::span<const double> column = fit.factor_column(position);
    const int place = position - n_fixed;
    const double coefficient = place < 0 ? unexplained[position] / column[position]
                                         : walked.coefficients[place] *
                                               std::sqrt(reduced.fixed_rss) / reduced.norms[place];
    for (int row = 0; row < std::min(position, n_fixed); ++row) {
      unexplained[row] -= coefficient * column[row];
    }
    totals.coefficients[fit.columns()[position]] += coefficient;
  }
}

}  // namespace

std::vector<Subproblem> sum_weighted_models(const Problem& problem, double exponent,
                                            const std::vector<double>& log_weights,
                                            std::vector<Subproblem> parts, Budget budget,
                                            Tally& totals, Heartbeat& heartbeat) {
  totals = {0, std::vector<double>(problem.n_terms()), std::vector<double>(problem.root.response)};
  const auto walk = [&](const Subproblem& part, const Reduction& reduction, Worker& worker,
                        Tally& own) {
    const Reduced& reduced = reduction.reduced();
    const Tally walked = walk_for_average(
        reduced, exponent, std::span(log_weights).subspan(reduced.fixed.size()), worker);
    add_inclusion(part, reduced, walked, own);
    add_coefficients(reduction, walked, own);
  };
  return walk_all(problem, false, std::move(parts), budget, totals, heartbeat, walk, merge_tallies);
}

std::vector<Subproblem> sum_r_squared(const Problem& problem, const std::vector<double>& factors,
                                      std::vector<Subproblem> parts, Budget budget, Tally& totals,
                                      Heartbeat& heartbeat) {
  totals = {0, std::vector<double>(problem.n_terms()), {}};
  const auto walk = [&](const Subproblem& part, const Reduction& reduction, Worker& worker,
                        Tally& own) {
    const auto n_fixed_terms = std::ranges::count(part.choices, Choice::kIn);
    const Tally walked =
        walk_for_shares(reduction.reduced(), std::span(factors).subspan(n_fixed_terms), worker);
    add_inclusion(part, reduction.reduced(), walked, own);
  };
  return walk_all(problem, true, std::move(parts), budget, totals, heartbeat, walk, merge_tallies);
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
