#include "base/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/least_squares.hpp"

namespace pyfastsub {

Problem::Problem(std::span<const double> root, int n_rows, const std::vector<Columns>& term_columns,
                 const std::vector<std::vector<int>>& needs, double n_observations, bool centred,
                 double rank_tolerance, Heartbeat& heartbeat)
    : n_rows(n_rows),
      response(static_cast<int>(root.size() / n_rows) - 1),
      n_observations(n_observations),
      dimension(std::min<double>(centred ? n_observations - 1 : n_observations, n_rows)),
      rank_tolerance(rank_tolerance),
      height(response + 1),
      terms(term_columns.size()),
      term_of(response, -1),
      order(terms.size()),
      place(terms.size()),
      root_(root) {
  for (int line = 0; line < n_rows; ++line) {
    for (int index = 0; index <= response; ++index) {
      height[index] = row(line)[index] != 0 ? line + 1 : height[index];
    }
  }
  copy_column(response, y);
  constexpr std::size_t kMostCopied = 1 << 18;
  for (int index = 0; index < response && root.size() <= kMostCopied; ++index) {
    std::vector<double> column;
    copy_column(index, column);
    columns_.push_back(std::move(column));
  }
  for (int term = 0; term < n_terms(); ++term) {
    terms[term].columns = term_columns[term];
    terms[term].needs = needs.at(term);
    for (const int index : term_columns[term]) {
      term_of.at(index) = term;
    }
    for (const int needed : needs[term]) {
      terms.at(needed).dependents.push_back(term);
    }
  }
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [this](int term) {
    return std::tuple(terms[term].plain(), terms[term].needs.size(), term);
  });
  for (int position = 0; position < n_terms(); ++position) {
    place[order[position]] = position;
  }
  find_basis(heartbeat);
}

void Problem::copy_column(int index, std::vector<double>& out) const {
  if (index < columns_.size()) {
    out = columns_[index];
    return;
  }
  out.resize(n_rows);
  for (int line = 0; line < n_rows; ++line) {
    out[line] = row(line)[index];
  }
}

bool Problem::admits(const Columns& columns) const {
  const auto present = [&](int index) { return std::ranges::binary_search(columns, index); };
  const auto term_present = [&](int term) {
    return std::ranges::all_of(terms[term].columns, present);
  };
  return std::ranges::all_of(columns, [&](int index) {
    const int term = term_of[index];
    return (terms[term].width() == 1 || term_present(term)) &&
           std::ranges::all_of(terms[term].needs, term_present);
  });
}

std::vector<int> Problem::terms_of(const Columns& columns) const {
  std::vector<int> found;
  for (const int index : columns) {
    if (terms[term_of[index]].columns.front() == index) {
      found.push_back(term_of[index]);
    }
  }
  std::ranges::sort(found);
  return found;
}

void Problem::find_basis(Heartbeat& heartbeat) {
  constexpr double kNegligibleCoefficient = 1e-7;
  LeastSquares fit(*this);
  bool saturated = false;
  for (int index = 0; index < response; ++index) {
    if (term_of[index] < 0) {
      continue;
    }
    saturated = fit.size() >= dimension;
    if (saturated) {
      break;  // All further columns depend on these, which says nothing about them.
    }
    heartbeat.beat();
    fit.push(index);
    if (fit.passes_rank_rule()) {
      continue;
    }
    // The last column of the inverse factor is the combination that comes to nothing.
    const int last = fit.size() - 1;
    const std::span<const double> combination = fit.inverse_column(last);
    Dependency& found = dependencies.emplace_back(Dependency{index, {}});
    for (int position = 0; position < last; ++position) {
      if (std::abs(combination[position]) > kNegligibleCoefficient * std::abs(combination[last])) {
        found.on.push_back(fit.columns()[position]);
      }
    }
    fit.truncate(last);
  }
  basis = fit.columns();
  basis_rss = fit.rss();
  full_rank = !saturated && dependencies.empty();
}

}  // namespace pyfastsub
