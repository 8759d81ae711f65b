#include "linear/problem.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "linear/least_squares.hpp"

namespace pyfastsub {

Problem::Problem(Root root, std::vector<Columns> term_columns, Rules rules, Heartbeat& heartbeat)
    : root(std::move(root)),
      rules(std::move(rules)),
      terms(term_columns.size()),
      term_of(this->root.response, -1),
      order(terms.size()),
      place(terms.size()) {
  for (int term = 0; term < n_terms(); ++term) {
    terms[term].given = terms[term].columns = std::move(term_columns[term]);
    for (const int column : terms[term].given) {
      term_of.at(column) = term;
    }
  }
  basis = given_basis = Basis::of(this->root, all_columns(), heartbeat);
  if (!is_full_rank() && trim_terms(heartbeat)) {
    basis = Basis::of(this->root, all_columns(), heartbeat);
  }
  arrange_terms();
}

Columns Problem::all_columns() const {
  Columns columns;
  for (const Term& term : terms) {
    columns.insert(columns.end(), term.columns.begin(), term.columns.end());
  }
  std::ranges::sort(columns);
  return columns;
}

// Takes out the columns that are aliased in every model that holds their term: constants, dummies
// of levels or cells that no row has, and what repeats an included term. Says whether there was
// one.
bool Problem::trim_terms(Heartbeat& heartbeat) {
  LeastSquares fit(root);
  bool has_trimmed = false;
  const auto trim = [&](int term) {
    fit.expect(terms[term].columns);
    has_trimmed |= 0 < std::erase_if(terms[term].columns, [&](int column) {
                     heartbeat.beat();
                     return !fit.offer(column);
                   });
  };
  for (const int term : terms_in(rules.start())) {
    trim(term);
  }
  const int n_included = fit.size();
  for (int term = 0; term < n_terms(); ++term) {
    const Columns& own = terms[term].given;
    const bool stands_alone = n_included == 0 && own.size() == 1 && rules.needs(term).empty();
    if (rules.is_included(term) || (stands_alone && root.height[own.front()] > 0)) {
      continue;
    }
    fit.truncate(n_included);
    for (const int needed : rules.needs(term)) {
      fit.expect(terms[needed].columns);
      for (const int column : terms[needed].columns) {
        fit.offer(column);
      }
    }
    trim(term);
  }
  return has_trimmed;
}

std::optional<Problem> Problem::with_earlier_columns(Heartbeat& heartbeat) const {
  const auto latest_of = [&](const Terms& some) {
    const Columns columns = columns_of(some);
    return columns.empty() ? -1 : std::ranges::max(columns);
  };
  const int latest_included = latest_of(terms_in(rules.start()));
  std::optional<Problem> restored;
  for (int term = 0; term < n_terms(); ++term) {
    Columns varying = terms[term].given;
    std::erase_if(varying, [&](int column) { return root.height[column] == 0; });
    const auto trimmed = std::ranges::mismatch(varying, terms[term].columns).in1;
    const bool can_enter =
        terms[term].width() > 0 || rules.is_tied(term) || rules.is_included(term);
    if (trimmed != varying.end() && can_enter &&
        *trimmed < std::max(latest_included, latest_of(rules.needs(term)))) {
      (restored ? *restored : restored.emplace(*this)).terms[term].columns = std::move(varying);
    }
  }
  if (restored) {
    restored->basis = Basis::of(root, restored->all_columns(), heartbeat);
    restored->arrange_terms();
  }
  return restored;
}

void Problem::arrange_terms() {
  constexpr int kNarrowestBulky = 50;
  constexpr int kMostBulky = 16;
  for (int index = 0; index < n_terms(); ++index) {
    Term& term = terms[index];
    const bool is_tied = rules.is_tied(index);
    term.is_plain = term.width() <= 1 && !is_tied;
    term.is_bulky = term.width() >= kNarrowestBulky && term.width() * kMostBulky > root.response;
    may_overlap |=
        !rules.is_included(index) && !term.is_plain && (!is_full_rank() || term.columns.empty());
  }
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [this](int term) {
    return std::tuple(!rules.is_included(term), terms[term].is_plain, rules.needs(term).size(),
                      -terms[term].width(), term);
  });
  for (int position = 0; position < n_terms(); ++position) {
    place[order[position]] = position;
  }
}

Columns Problem::columns_of(Terms chosen) const {
  std::ranges::sort(chosen, {}, [this](int term) { return place[term]; });
  Columns columns;
  columns.reserve(chosen.size());
  for (const int term : chosen) {
    columns.insert(columns.end(), terms[term].columns.begin(), terms[term].columns.end());
  }
  return columns;
}

Subproblem Problem::whole(int max_size) const {
  Subproblem part{rules.start(), std::vector(max_size + 1, 0.0)};
  for (int term = 0; term < n_terms(); ++term) {
    if (terms[term].columns.empty() && !rules.is_included(term) && !rules.is_tied(term)) {
      rules.put_out(part.choices, term);
    }
  }
  return part;
}

}  // namespace pyfastsub
