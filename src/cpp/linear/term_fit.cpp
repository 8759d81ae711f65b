#include "linear/term_fit.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace pyfastsub {
namespace {

// Lets a path of models, each much like the last, be fitted for the cost of one.
void put_shared_first(Columns& columns, const Columns& previous, int n_columns) {
  std::vector<int> place(n_columns, n_columns);
  for (int position = 0; position < previous.size(); ++position) {
    place[previous[position]] = position;
  }
  std::ranges::sort(columns, {}, [&](int column) { return std::pair(place[column], column); });
}

}  // namespace

int find_idle_term(const Problem& problem, const Terms& terms, const LeastSquares& fit,
                   const std::function<bool(int)>& filter) {
  const Columns aliased = fit.aliased();
  const auto all_among = [&](int term, const Columns& columns) {
    return std::ranges::all_of(problem.terms[term].columns,
                               [&](int column) { return std::ranges::count(columns, column) > 0; });
  };
  Terms suspects;
  for (const int term : terms) {
    if (problem.terms[term].width() <= aliased.size() && filter(term)) {
      if (all_among(term, aliased)) {
        return term;
      }
      suspects.push_back(term);
    }
  }
  if (suspects.empty()) {
    return -1;
  }
  Columns involved = aliased;
  for (const int column : aliased) {
    const Columns sources = fit.sources_of(column);
    involved.insert(involved.end(), sources.begin(), sources.end());
  }
  LeastSquares without(problem.root);
  for (const int term : suspects) {
    if (all_among(term, involved)) {
      Terms others = terms;
      std::erase(others, term);
      without.fit(problem.columns_of(std::move(others)));
      if (without.size() >= fit.size()) {
        return term;
      }
    }
  }
  return -1;
}

Model TermFit::fit(Terms sorted) {
  fit_.fit(problem_.columns_of(sorted));
  return {std::move(sorted), fit_.size(), fit_.rss()};
}

Model TermFit::refit(Terms sorted) {
  Columns columns = problem_.columns_of(sorted);
  if (problem_.is_full_rank()) {
    put_shared_first(columns, fit_.columns(), problem_.root.response);
  }
  fit_.fit(columns);
  return {std::move(sorted), fit_.size(), fit_.rss()};
}

Model TermFit::first_of_span(const Model& model) {
  if (!problem_.has_plain_twins()) {
    return model;
  }
  std::set<int> suspects;
  for (const Dependency& dependency : problem_.basis.dependencies) {
    suspects.insert(dependency.column);
    suspects.insert(dependency.on.begin(), dependency.on.end());
  }
  // Only a column that comes before one of the model's could take its place.
  const auto is_inside = [&](int column) {
    return std::ranges::binary_search(model.terms, problem_.term_of[column]);
  };
  int latest = -1;
  for (const int column : suspects) {
    latest = is_inside(column) ? std::max(latest, problem_.term_of[column]) : latest;
  }
  std::erase_if(suspects,
                [&](int column) { return is_inside(column) || problem_.term_of[column] > latest; });
  if (suspects.empty()) {
    return model;
  }
  Terms spanned = fit(model.terms).terms;
  LeastSquares::Run rotated;
  for (const int column : suspects) {
    fit_.rotate(column, rotated);
    const double square = sum_of_squares(std::span(rotated).subspan(fit_.size()));
    const double slack = 4 * kExactTolerance * kExactTolerance;
    if (square < kRankTolerance &&
        square <= slack * (1 + sum_of_squares(fit_.combination(rotated)))) {
      spanned.push_back(problem_.term_of[column]);
    }
  }
  if (spanned.size() == model.terms.size()) {
    return model;
  }
  fit_.fit(problem_.columns_of(spanned));
  const Columns aliased = fit_.aliased();
  std::erase_if(spanned, [&](int term) {
    return !problem_.rules.is_included(term) &&
           std::ranges::count(aliased, problem_.terms[term].columns.front()) > 0;
  });
  std::ranges::sort(spanned);
  const Model first = fit(std::move(spanned));
  return first.size == model.size && problem_.rules.admits(first.terms) ? first : model;
}

bool TermFit::has_idle_term(const Terms& terms) const {
  if (fit_.n_aliased() == 0 && !problem_.may_overlap) {
    return false;
  }
  const Choices choices = problem_.rules.only(terms);
  const auto may_leave = [&](int term) { return problem_.rules.may_leave(choices, term); };
  return find_idle_term(problem_, terms, fit_, may_leave) >= 0;
}

std::vector<Model> fit_models(const Problem& problem, const std::vector<Terms>& sets,
                              std::span<double> scaled, Heartbeat& heartbeat) {
  const Root& root = problem.root;
  LeastSquares in_any_order(root, problem.is_full_rank());
  LeastSquares in_given_order(root);
  std::vector<Model> models;
  for (const Terms& terms : sets) {
    heartbeat.beat();
    Columns columns = problem.columns_of(terms);
    put_shared_first(columns, in_any_order.columns(), root.response);
    in_any_order.fit(columns);

    Columns given;
    for (const int term : terms) {
      given.insert(given.end(), problem.terms[term].given.begin(), problem.terms[term].given.end());
    }
    const auto is_constant = [&](int column) { return root.height[column] == 0; };
    std::erase_if(given, is_constant);
    const bool has_aliases = in_any_order.size() < given.size();
    if (has_aliases) {
      std::ranges::sort(given);
      in_given_order.fit(given);
    }
    const LeastSquares& fit = has_aliases ? in_given_order : in_any_order;
    const std::vector<double> coefficients = fit.coefficients();
    for (int position = 0; position < fit.size(); ++position) {
      scaled[fit.columns()[position]] = coefficients[position];
    }
    scaled = scaled.subspan(root.response);
    models.push_back({terms, fit.size(), fit.rss()});
  }
  return models;
}

}  // namespace pyfastsub
