#include "stepwise/stepwise.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pyfastsub {
namespace {

// Steps whose results differ by less than this share are tied, and the earlier term is favoured.
constexpr double kTie = 1e-11;

void put_shared_columns_first(std::vector<Columns>& models, int n_columns) {
  std::vector<int> place(n_columns, n_columns);
  for (Columns& model : models) {
    std::ranges::sort(model, {}, [&](int column) { return std::pair(place[column], column); });
    std::ranges::fill(place, n_columns);
    for (int position = 0; position < model.size(); ++position) {
      place[model[position]] = position;
    }
  }
}

}  // namespace

Stepper::Stepper(const Problem& problem, const std::vector<int>& included, bool reversible,
                 Heartbeat& heartbeat)
    : problem_(problem),
      heartbeat_(heartbeat),
      sweep_(problem, reversible),
      judge_(problem),
      inside_(problem.n_terms()),
      included_(problem.n_terms()) {
  for (const int term : included) {
    included_.at(term) = 1;
  }
  add_terms(included);
}

void Stepper::add_terms(const std::vector<int>& terms) {
  for (const int term : terms) {
    if (inside_[term] == 0) {
      toggle(term);
    }
  }
}

bool Stepper::may_enter(int term, int leaving) const {
  return inside_[term] == 0 && std::ranges::all_of(problem_.terms[term].needs, [&](int needed) {
           return inside_[needed] != 0 && needed != leaving;
         });
}

bool Stepper::may_leave(int term) const {
  return inside_[term] != 0 && included_[term] == 0 &&
         std::ranges::none_of(problem_.terms[term].dependents,
                              [&](int dependent) { return inside_[dependent] != 0; });
}

bool Stepper::keeps_rank(int entering, int leaving) {
  if (problem_.full_rank) {
    return true;
  }
  Columns model = columns();
  std::erase_if(model, [&](int column) { return problem_.term_of[column] == leaving; });
  const Columns& added = problem_.terms[entering].columns;
  model.insert(model.end(), added.begin(), added.end());
  if (static_cast<double>(model.size()) > problem_.dimension) {
    return false;
  }
  judge_.fit(model);
  return judge_.passes_rank_rule();
}

void Stepper::toggle(int term) {
  for (const int column : problem_.terms[term].columns) {
    heartbeat_.beat();
    if (inside_[term] != 0) {
      sweep_.remove(column);
    } else {
      sweep_.add(column);
    }
  }
  inside_[term] ^= 1;
}

// An increasing function of the AIC after the term is toggled; infinite if it cannot be.
double Stepper::aic_after(int term) const {
  const double change = sweep_.change(problem_.terms[term].columns);
  if (change < 0) {
    return kInfinity;
  }
  const double direction = inside_[term] != 0 ? -1 : 1;
  // Subtraction cannot resolve an RSS below the rounding error of the present one.
  const double rss =
      std::max({sweep_.rss() - (direction * change), 64 * kRoundoff * sweep_.rss(), kPerfectFit});
  const int extra = problem_.terms[term].width() - 1;
  return extra == 0 ? rss : rss * std::exp(2 * direction * extra / problem_.n_observations);
}

bool Stepper::add_best(int max_size) {
  std::vector<double> aic(problem_.n_terms(), kInfinity);
  for (int term = 0; term < problem_.n_terms(); ++term) {
    if (may_enter(term) && size() + problem_.terms[term].width() <= max_size) {
      aic[term] = aic_after(term);
    }
  }
  while (!aic.empty()) {
    const double lowest = std::ranges::min(aic);
    if (lowest == kInfinity) {
      break;
    }
    const auto best =
        std::ranges::find_if(aic, [&](double value) { return value <= lowest * (1 + kTie); });
    const int term = static_cast<int>(best - aic.begin());
    if (keeps_rank(term)) {
      toggle(term);
      return true;
    }
    heartbeat_.beat();
    *best = kInfinity;
  }
  return false;
}

bool Stepper::remove_worst() {
  int worst = -1;
  double lowest = kInfinity;
  for (int term = problem_.n_terms() - 1; term >= 0; --term) {
    const double aic = may_leave(term) ? aic_after(term) : kInfinity;
    if (aic < lowest * (1 - kTie)) {
      lowest = aic;
      worst = term;
    }
  }
  if (worst >= 0) {
    toggle(worst);
  }
  return worst >= 0;
}

void Stepper::fill() {
  std::vector<int> terms = problem_.order;
  std::ranges::sort(terms, {},
                    [&](int term) { return std::pair(problem_.terms[term].needs.size(), term); });
  for (const int term : terms) {
    if (may_enter(term) && keeps_rank(term)) {
      toggle(term);
    }
  }
}

void Stepper::find_column_swap(int leaving, Swap& best) {
  sweep_.scan_swaps(problem_.terms[leaving].columns.front(), best.rss, [&](int column, double rss) {
    const int entering = problem_.term_of[column];
    if (entering >= 0 && problem_.terms[entering].width() == 1 && may_enter(entering, leaving) &&
        keeps_rank(entering, leaving)) {
      best = {leaving, entering, rss * (1 - kTie)};
    }
  });
}

void Stepper::find_wide_swap(int leaving, Swap& best) {
  std::vector<int> rivals;
  for (int term = 0; term < problem_.n_terms(); ++term) {
    if (problem_.terms[term].width() == problem_.terms[leaving].width() &&
        may_enter(term, leaving)) {
      rivals.push_back(term);
    }
  }
  if (rivals.empty()) {
    return;
  }
  toggle(leaving);
  for (const int entering : rivals) {
    const double gain = sweep_.change(problem_.terms[entering].columns);
    if (gain >= 0 && sweep_.rss() - gain < best.rss && keeps_rank(entering)) {
      best = {leaving, entering, (sweep_.rss() - gain) * (1 - kTie)};
    }
  }
  toggle(leaving);
}

void Stepper::descend() {
  while (sweep_.rss() > kPerfectFit) {
    const double to_beat = sweep_.rss() * (1 - kTie);
    Swap best{.rss = to_beat};
    for (int term = 0; term < problem_.n_terms(); ++term) {
      if (!may_leave(term)) {
        continue;
      }
      if (problem_.terms[term].width() == 1) {
        find_column_swap(term, best);
      } else {
        find_wide_swap(term, best);
      }
    }
    if (best.leaving < 0) {
      return;
    }
    toggle(best.leaving);
    toggle(best.entering);
    if (sweep_.rss() >= to_beat) {  // The gain was rounding error.
      toggle(best.entering);
      toggle(best.leaving);
      return;
    }
  }
}

std::vector<Columns> stepwise_path(const Problem& problem, const std::vector<int>& included,
                                   bool forward, bool swaps, int max_size, Heartbeat& heartbeat) {
  Stepper stepper(problem, included, swaps || !forward, heartbeat);
  if (!forward) {
    stepper.fill();
  }
  std::vector<Columns> models;
  do {
    if (swaps) {
      stepper.descend();
    }
    if (stepper.size() <= max_size) {
      models.push_back(stepper.columns());
    }
  } while (forward ? stepper.add_best(max_size) : stepper.remove_worst());
  if (!forward) {
    std::ranges::reverse(models);
  }
  put_shared_columns_first(models, problem.response);
  return models;
}

}  // namespace pyfastsub
