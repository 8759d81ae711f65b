#include "stepwise/term_sweep.hpp"

#include <algorithm>
#include <numeric>

#include "linear/least_squares.hpp"

namespace pyfastsub {
namespace {

// Updates leave noise in the residual of an aliased column, which the rank rule would take for a
// direction. The better conditioned the independent columns, the more of it can be told for noise.
double smallest_square(const Problem& problem) {
  constexpr double kShareOfLeastDistance = 1e-14;
  return std::max(kRankTolerance * kRankTolerance,
                  kShareOfLeastDistance / problem.basis.largest_variance);
}

}  // namespace

TermSweep::TermSweep(const Problem& problem, const Terms& bulky, bool reversible,
                     Heartbeat& heartbeat)
    : problem_(problem),
      heartbeat_(heartbeat),
      columns_(problem.n_terms()),
      sweep_(root_without(bulky), smallest_square(problem), reversible),
      inside_(problem.n_terms()) {}

// Numbers the columns of the terms that move, and returns their residuals from the bulky terms.
const Root& TermSweep::root_without(const Terms& bulky) {
  const Root& root = problem_.root;
  if (std::ranges::none_of(problem_.terms, &Term::is_bulky)) {
    std::ranges::transform(problem_.terms, columns_.begin(), &Term::columns);
    term_of_ = problem_.term_of;
    return root;
  }
  Columns moving;
  for (int term = 0; term < problem_.n_terms(); ++term) {
    for (const int column :
         problem_.terms[term].is_bulky ? Columns() : problem_.terms[term].columns) {
      columns_[term].push_back(static_cast<int>(moving.size()));
      term_of_.push_back(term);
      moving.push_back(column);
    }
  }
  moving.push_back(root.response);

  LeastSquares fit(root, problem_.is_full_rank());
  fit.fit(problem_.columns_of(bulky), [&] { heartbeat_.beat(); });
  projection_work_ = fit.work();
  bulky_rank_ = fit.size();
  const int n_rows = std::max(root.n_rows - bulky_rank_, 1);
  values_.assign(n_rows * moving.size(), 0);
  LeastSquares::Run rotated;
  for (int place = 0; place < moving.size(); ++place) {
    heartbeat_.beat();
    fit.rotate(moving[place], rotated);
    for (int row = bulky_rank_; row < root.n_rows; ++row) {
      values_[((row - bulky_rank_) * moving.size()) + place] = rotated[row];
    }
  }
  return projected_.emplace(values_, n_rows, root.dimension - bulky_rank_);
}

void TermSweep::toggle(int term) {
  inside_[term] ^= 1;
  for (const int column : columns_[term]) {
    heartbeat_.beat();
    if (inside_[term] != 0) {
      if (!sweep_.add(column)) {
        aliased_.push_back(column);
      }
    } else if (sweep_.holds(column)) {
      sweep_.remove(column);
    } else {
      std::erase(aliased_, column);
    }
  }
  if (inside_[term] == 0) {
    std::erase_if(aliased_, [&](int column) { return sweep_.add(column); });
  }
}

Outcome TermSweep::after_toggling(int term) const {
  const auto [size, rss] = outcome();
  if (inside_[term] == 0) {
    const Outcome gain = sweep_.gain(columns_[term]);
    return {size + gain.size, rss - gain.rss};
  }
  if (aliased_.empty()) {
    const Outcome cost = sweep_.cost(columns_[term], aliased_);
    return {size - cost.size, rss + cost.rss};
  }
  Columns leaving = columns_[term];
  Columns staying = aliased_;
  std::erase_if(leaving, [&](int column) { return !sweep_.holds(column); });
  std::erase_if(staying, [&](int column) { return term_of_[column] == term; });
  const Outcome cost = sweep_.cost(leaving, staying);
  return {size - cost.size, rss + cost.rss};
}

void TermSweep::follow(const Choices& model) {
  for (const bool entering : {false, true}) {
    for (const int term : problem_.order) {
      if ((model[term] == Choice::kIn) == entering && (inside_[term] != 0) != entering) {
        toggle(term);
      }
    }
  }
}

void TermSweep::scan_swaps(int leaving, double bar,
                           const std::function<double(int, double)>& found) const {
  sweep_.scan_swaps(columns_[leaving].front(), bar, [&](int column, double rss) {
    const int term = term_of_[column];
    if (term >= 0 && columns_[term].size() == 1 && columns_[term].front() == column) {
      bar = found(term, rss);
    }
    return bar;
  });
}

}  // namespace pyfastsub
