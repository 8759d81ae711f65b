#include "search/model_average.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "averaging/counting.hpp"
#include "kernels/gray_factor.hpp"
#include "kernels/kernels.hpp"
#include "reduction/reduction.hpp"
#include "search/walk_plan.hpp"

namespace pyfastsub {
namespace {

// Growing a model costs about as much as walking over this many.
constexpr double kWalkedPerGrown = 32;
// A walk sums squares of coefficients, so a variance loses this factor in accuracy.
constexpr double kLargestSquaredT = 1e4;
// In logarithms: a share of the weight that changes no digit of any sum.
constexpr double kNegligible = -70;

std::vector<int> widths_of(const Problem& problem) {
  std::vector<int> widths(problem.n_terms());
  std::ranges::transform(problem.terms, widths.begin(), &Term::width);
  return widths;
}

// One thread's work: it splits sub-problems until the walk or the growth can take them.
class Planner {
 public:
  Planner(const Averaging& averaging, const Totals& known, Totals& totals, Worker& worker)
      : averaging_(averaging),
        problem_(averaging.problem),
        weighting_(averaging.weighting),
        known_(known),
        totals_(totals),
        worker_(worker),
        widths_(widths_of(problem_)),
        reduction_(problem_, worker),
        reduced_(reduction_.reduced()) {}

  void solve(Subproblem part) {
    const double work_before = reduction_.fit().work();
    reduction_.fit_fixed(part, !problem_.is_full_rank());
    if (room() == 0) {
      std::ranges::replace(part.choices, Choice::kFree, Choice::kOut);
    }
    if (room() >= 0 && !has_idle_term(problem_, part, reduction_)) {
      if (const int term = sum_or_split(part); term >= 0) {
        split(std::move(part), term);
      }
    }
    worker_.spend(reduction_.fit().work() - work_before + (50.0 * problem_.n_terms()));
  }

 private:
  int room() const { return weighting_.max_size() - reduced_.n_fixed(); }

  double count(const Choices& choices, int room) const {
    return count_models(problem_.rules, choices, widths_, room);
  }

  double count_with(Choices choices, int term) const {
    int room_left = room() - widths_[term];
    for (const int needed : problem_.rules.needs(term)) {
      room_left -= choices[needed] == Choice::kFree ? widths_[needed] : 0;
    }
    problem_.rules.put_in(choices, term);
    return count(choices, room_left);
  }

  void split(Subproblem part, int term) {
    Subproblem without = part;
    problem_.rules.put_out(without.choices, term);
    const double n_with = count_with(part.choices, term);
    const double n_without = count(without.choices, room());
    without.share *= n_without / (n_with + n_without);
    part.share *= n_with / (n_with + n_without);
    problem_.rules.put_in(part.choices, term);
    // The heavier side goes first, since the lighter may then be skipped.
    if (std::exchange(is_term_light_, false)) {
      std::swap(part, without);
    }
    worker_.hand_back(std::move(without));
    worker_.hand_back(std::move(part));
  }

  // Returns the term to split on, or -1 if the sub-problem is dealt with.
  int sum_or_split(const Subproblem& part) {
    if (const int term = term_that_needs_idle_one(problem_, part, reduction_); term >= 0) {
      return term;
    }
    reduction_.list_free(part);
    if (const int term = term_that_shares_an_estimate(part); term >= 0) {
      return term;
    }
    if (const int term = empty_or_bulky_term(problem_, reduced_); term >= 0) {
      return term;
    }
    const double n_models = count(part.choices, room());
    const bool is_wide = reduced_.n_fixed() + reduced_.n_free() >= problem_.root.freedom;
    if (is_wide || reduced_.n_terms() == 0 || part.lead != Subproblem::kAnyLead ||
        n_models * kWalkedPerGrown < std::exp2(reduced_.n_terms())) {
      grow(part, n_models);
      return -1;
    }
    if (const int term = ill_conditioned_term(reduction_); term >= 0) {
      return term;
    }
    if (is_negligible(part)) {
      return -1;
    }
    if (const int term = term_to_split_average(part); term >= 0) {
      return term;
    }
    return walk();
  }

  // The kernels take each free column for the only source of its own estimate.
  int term_that_shares_an_estimate(const Subproblem& part) const {
    const Estimands& estimands = averaging_.estimands;
    for (int index = 0; index < estimands.borrowed.size(); ++index) {
      const int borrower = problem_.term_of[estimands.n_design() + index];
      if (part.choices[borrower] == Choice::kFree) {
        return borrower;
      }
      for (const auto& [column, factor] : estimands.borrowed[index]) {
        const int lender = problem_.term_of[column];
        if (part.choices[borrower] == Choice::kIn && lender >= 0 &&
            part.choices[lender] == Choice::kFree) {
          return lender;
        }
      }
    }
    return -1;
  }

  // Too many models are divided by their first free term, into runs that share cross-products.
  void grow(const Subproblem& part, double n_models) {
    const int n_terms = reduced_.n_terms();
    const int n_leading = std::min(part.lead, n_terms);
    const auto without_first = [&](int n_gone) {
      Subproblem rest = part;
      for (const int term : std::span(reduced_.terms).first(n_gone)) {
        problem_.rules.put_out(rest.choices, term);
      }
      return rest;
    };
    const bool has_lead = part.lead != Subproblem::kAnyLead;
    const double n_here =
        has_lead ? n_models - count(without_first(n_leading).choices, room()) : n_models;
    if (room() <= 1 || n_here <= std::clamp(10.0 * n_terms * n_terms, 3e5, 4e7)) {
      grow_for_average(averaging_, part, reduced_, reduction_.fit(), totals_, worker_);
      return;
    }
    Subproblem first = part;
    if (n_leading == 1) {
      first.lead = Subproblem::kAnyLead;
      problem_.rules.put_in(first.choices, reduced_.terms.front());
    } else {
      first.lead = n_leading / 2;
      Subproblem rest = without_first(first.lead);
      if (has_lead) {
        const auto is_free = [&](int term) { return rest.choices[term] == Choice::kFree; };
        rest.lead = static_cast<int>(
            std::ranges::count_if(std::span(reduced_.terms).first(n_leading), is_free));
      }
      first.share *= std::clamp((n_models - count(rest.choices, room())) / n_here, 0.0, 1.0);
      rest.share -= first.share;
      if (rest.lead > 0) {
        worker_.hand_back(std::move(rest));
      }
    }
    worker_.hand_back(std::move(first));
  }

  // Whether all the models here weigh nothing beside those already summed that hold the same
  // columns. None fits better than the one with every free term, which has been fitted.
  bool is_negligible(const Subproblem& part) const {
    const LeastSquares& fit = reduction_.fit();
    double most = -kInfinity;
    for (int size = reduced_.n_fixed(); size <= fit.size(); ++size) {
      most = std::max(most, weighting_.of_size(size));
    }
    most += averaging_.log_odds_of(reduced_.fixed_terms) +
            (weighting_.exponent * std::log(std::max(fit.rss(), kPerfectFit)));
    for (const int term : reduced_.terms) {
      most += std::log1p(std::exp(weighting_.log_odds[term]));
    }
    const auto outweighs = [&](const Moments& before, const Moments& own) {
      return std::max(before.log_weight(), own.log_weight()) + kNegligible > most;
    };
    const auto column_outweighs = [&](int column) {
      return column < averaging_.estimands.n_design() &&
             outweighs(known_.estimates[column], totals_.estimates[column]);
    };
    const auto term_outweighs = [&](int term) {
      return outweighs(known_.terms[term], totals_.terms[term]);
    };
    return most + 1 < totals_.leaders.floor() && outweighs(known_.all, totals_.all) &&
           std::ranges::all_of(fit.columns(), column_outweighs) &&
           std::ranges::all_of(terms_in(part.choices), term_outweighs);
  }

  int term_to_split_average(const Subproblem& part) {
    LeastSquares& fit = reduction_.fit();
    const std::vector<double> coefficients = fit.coefficients();
    const double noise = fit.rss() / (problem_.root.freedom - fit.size());
    for (int position = reduced_.n_fixed(); position < fit.size() && noise > 0; ++position) {
      const double square = coefficients[position] * coefficients[position];
      if (square > kLargestSquaredT * noise * fit.variances()[position]) {
        return reduction_.strongest_term();
      }
    }
    if (const int term = term_in_a_rule(problem_, part, reduced_); term >= 0) {
      return term;
    }
    if (reduced_.n_terms() <= terms_under_gray_step(reduced_)) {
      return -1;
    }
    // Without a strong term the models are often negligible.
    return reduced_.widths.front() > 1 ? reduced_.terms.front() : reduction_.strongest_term();
  }

  // The log weight of the best model that holds the first few free terms.
  double best_of_nested() const {
    double rss = reduced_.fixed_rss;
    double log_odds = averaging_.log_odds_of(reduced_.fixed_terms);
    double best = weighting_.of_fit(reduced_.n_fixed(), rss) + log_odds;
    for (int position = 0; position < reduced_.n_terms(); ++position) {
      const int end = reduced_.starts[position + 1];
      rss = reduced_.fixed_rss * sum_of_squares(std::span(reduced_.response).subspan(end));
      log_odds += weighting_.log_odds[reduced_.terms[position]];
      best = std::max(best, weighting_.of_fit(reduced_.n_fixed() + end, rss) + log_odds);
    }
    return best;
  }

  int walk() {
    reduction_.triangulate();
    double scale = best_of_nested();
    Tally sums = walk_for_average(averaging_, reduced_, scale, totals_.leaders, worker_);
    while (!(sums.weight < std::exp(kWalkRange))) {
      scale += kWalkRange;
      sums = walk_for_average(averaging_, reduced_, scale, totals_.leaders, worker_);
    }
    // A term whose models fell out of range needs a scale of its own.
    const auto lightest = std::ranges::min_element(sums.inclusion);
    if (*lightest < std::exp(-kWalkRange - kNegligible)) {
      is_term_light_ = true;
      return reduced_.terms[lightest - sums.inclusion.begin()];
    }
    add_walk(scale, sums);
    return -1;
  }

  void add_walk(double scale, const Tally& sums) {
    const Moments all{scale, sums.weight};
    totals_.all.add_weight(all);
    for (const int term : reduced_.fixed_terms) {
      totals_.terms[term].add_weight(all);
    }
    const int n_free = reduced_.n_free();
    Anchor anchor(averaging_.estimands, reduction_.fit(), reduced_.n_fixed(), n_free);
    std::vector<double> units(n_free);  // of the coefficients, which the reduction has scaled
    for (int position = 0; position < reduced_.n_terms(); ++position) {
      const Moments held{scale, sums.inclusion[position]};
      totals_.terms[reduced_.terms[position]].add_weight(held);
      for (int place = reduced_.starts[position]; place < reduced_.starts[position + 1]; ++place) {
        const double unit = units[place] = std::sqrt(reduced_.fixed_rss) / reduced_.norms[place];
        const double mean = sums.coefficients[place] / held.weight;
        const double variance = (sums.products[place][place] / held.weight) - (mean * mean);
        const int column = reduced_.free[place];
        totals_.estimates[column].add(held.with(mean * unit, variance * unit * unit));
        anchor.relate(place, column, reduction_.fit().factor_column(reduced_.n_fixed() + place));
      }
    }
    const double noise = reduced_.fixed_rss * sums.noise / all.weight;
    for (int row = 0; row < anchor.size(); ++row) {
      double change = 0;
      double square = 0;
      for (int place = 0; place < n_free; ++place) {
        const double slope = anchor.slopes[row][place] * units[place] / all.weight;
        change += slope * sums.coefficients[place];
        for (int other = 0; other < n_free; ++other) {
          square += slope * anchor.slopes[row][other] * units[other] * sums.products[place][other];
        }
      }
      const double variance = (noise * anchor.variances[row]) + (square - (change * change));
      totals_.estimates[anchor.estimates[row]].add(all.with(anchor.values[row] + change, variance));
    }
  }

  const Averaging& averaging_;
  const Problem& problem_;
  const Weighting& weighting_;
  const Totals& known_;
  Totals& totals_;
  Worker& worker_;
  std::vector<int> widths_;
  Reduction reduction_;
  const Reduced& reduced_;
  bool is_term_light_ = false;  // of the term to split on
};

}  // namespace

double count_models(const Problem& problem, int max_size) {
  const std::vector<int> widths = widths_of(problem);
  int room = max_size;
  for (const int term : terms_in(problem.rules.start())) {
    room -= widths[term];
  }
  return count_models(problem.rules, problem.whole(0).choices, widths, room);
}

Remainder sum_models(const Averaging& averaging, const Totals& known, std::vector<Subproblem> parts,
                     Budget budget, Totals& totals, Heartbeat& heartbeat) {
  const auto make_solver = [&](Totals& own, Worker& worker) -> Solver {
    return [planner = std::make_shared<Planner>(averaging, known, own, worker)](Subproblem part) {
      planner->solve(std::move(part));
    };
  };
  return sum_in_parallel(std::move(parts), budget, totals, heartbeat, make_solver);
}

}  // namespace pyfastsub
