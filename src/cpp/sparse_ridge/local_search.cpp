#include "sparse_ridge/local_search.hpp"

#include <algorithm>
#include <utility>

#include "base/numbers.hpp"

namespace pyfastsub {

// NOLINTNEXTLINE(bugprone-random-generator-seed): runs must repeat
RidgeLocalSearch::RidgeLocalSearch(const RidgeProblem& problem, int max_size, int focus)
    : problem_(problem), focus_(focus), extensions_(problem, max_size), best_(max_size + 1) {}

void RidgeLocalSearch::allow(double work, double seconds, Heartbeat& heartbeat) {
  work_left_ = work;
  seconds_ = seconds;
  heartbeat_ = &heartbeat;
}

void RidgeLocalSearch::start(double work, double seconds, Heartbeat& heartbeat) {
  allow(work, seconds, heartbeat);
  offer(terms_in(problem_.rules.start()), 0);
  descend(0, static_cast<int>(best_.size()) - 1);
}

void RidgeLocalSearch::improve(double work, double seconds, Heartbeat& heartbeat) {
  constexpr int kMostBarred = 4;
  allow(work, seconds, heartbeat);
  while (!is_spent()) {
    const std::optional<Held>& held = best_[focus_];
    if (!held) {
      return;
    }
    Terms rest = held->entered;
    for (int n_draws = 1 + (random_() % kMostBarred); n_draws > 0 && !rest.empty(); --n_draws) {
      const int term = rest[random_() % rest.size()];
      if (problem_.rules.may_leave(problem_.rules.only(rest), term)) {
        rest = without(rest, term);
        barred_.push_back(term);
      }
    }
    work_left_ -= 1e4 + problem_.n_terms();
    restart_from(std::move(rest));
  }
}

// On a ladder of its own, so that models which are not yet the best can be built upon.
void RidgeLocalSearch::restart_from(Terms terms) {
  Ladder kept = std::exchange(best_, Ladder(focus_ + 1));
  const int size = problem_.size_of(terms);
  offer(std::move(terms), 0);
  descend(size, focus_);
  barred_.clear();
  if (std::optional<Held>& held = best_[focus_]) {
    held->is_shrunk = false;
    descend(focus_, focus_);
  }
  std::swap(kept, best_);
  for (const std::optional<Held>& held : kept) {
    if (held) {
      offer(held->entered, held->model.loss);
    }
  }
}

Model RidgeLocalSearch::polish(Terms terms, Heartbeat& heartbeat) {
  allow(kInfinity, kInfinity, heartbeat);
  offer(std::move(terms), 0);
  descend(focus_, focus_);
  return models().back();
}

std::vector<Model> RidgeLocalSearch::models() const {
  std::vector<Model> models;
  for (const std::optional<Held>& held : best_) {
    if (held) {
      models.push_back(held->model);
    }
  }
  return models;
}

void RidgeLocalSearch::descend(int smallest, int largest) {
  for (int size = smallest; size < largest && !is_spent(); ++size) {
    grow(size);
  }
  for (bool has_looked = true; has_looked;) {
    has_looked = false;
    for (int size = smallest; size <= largest && !is_spent(); ++size) {
      has_looked |= shrink(size);
      has_looked |= size < largest && grow(size);
    }
  }
}

// Each of these two says whether the size had a model that was new to it.
bool RidgeLocalSearch::grow(int size) {
  std::optional<Held>& held = best_[size];
  if (!held || std::exchange(held->is_grown, true)) {
    return false;
  }
  extend(held->entered);
  return true;
}

bool RidgeLocalSearch::shrink(int size) {
  std::optional<Held>& held = best_[size];
  if (!held || std::exchange(held->is_shrunk, true)) {
    return false;
  }
  const Terms terms = held->entered;
  const Choices choices = problem_.rules.only(terms);
  for (const int leaving : terms | std::views::reverse) {
    if (problem_.rules.may_leave(choices, leaving) && !is_spent()) {
      const Terms rest = without(terms, leaving);
      extend(rest);
      offer(rest, extensions_.loss());
    }
  }
  return true;
}

// Also without the empty terms that only this one needed.
Terms RidgeLocalSearch::without(Terms terms, int leaving) const {
  std::erase(terms, leaving);
  const Terms staying = terms;
  std::erase_if(terms, [&](int term) {
    const auto keeps_it = [&](int other) {
      return problem_.width(other) > 0 && std::ranges::count(problem_.rules.needs(other), term) > 0;
    };
    return problem_.width(term) == 0 && !problem_.rules.is_included(term) &&
           std::ranges::none_of(staying, keeps_it);
  });
  return terms;
}

// Offers, for each number of columns that a term would bring in, the likeliest such term.
void RidgeLocalSearch::extend(const Terms& base) {
  heartbeat_->beat();
  extensions_.fit(base);
  const Rules& rules = problem_.rules;
  const Choices choices = rules.only(base);
  const auto is_in = [&](int term) { return choices[term] == Choice::kIn; };
  const int room = static_cast<int>(best_.size()) - 1 - problem_.size_of(base);
  std::vector<std::pair<double, int>> likeliest(room + 1, {-1, -1});
  for (int term = 0; term < problem_.n_terms(); ++term) {
    if (is_in(term) || problem_.width(term) == 0) {
      continue;
    }
    int width = problem_.width(term);
    double gain = likely_gain(term);
    for (const int needed : rules.needs(term)) {
      width += is_in(needed) ? 0 : problem_.width(needed);
      gain += is_in(needed) ? 0 : likely_gain(needed);
    }
    if (width <= room && gain > likeliest[width].first &&
        std::ranges::none_of(rules.conflicts(term), is_in) &&
        std::ranges::count(barred_, term) == 0) {
      likeliest[width] = {gain, term};
    }
  }
  for (int width = 1; width <= room; ++width) {
    if (const auto [gain, term] = likeliest[width]; term >= 0) {
      Terms terms = base;
      std::ranges::remove_copy_if(rules.needs(term), std::back_inserter(terms), is_in);
      terms.push_back(term);
      // Columns can gain more together than apart.
      offer(std::move(terms), extensions_.loss() - (width > 1 ? 2 * gain : gain));
    }
  }
  work_left_ -= extensions_.take_work() + (15.0 * problem_.n_terms());
}

double RidgeLocalSearch::likely_gain(int term) const {
  double gain = 0;
  for (const int column : problem_.columns_of(term)) {
    gain += extensions_.likely_gain(column);
  }
  return gain;
}

// Fits the terms, which may be in any order, unless they look no better than their size's best.
void RidgeLocalSearch::offer(Terms terms, double likely_loss) {
  constexpr int kMostRemembered = 1 << 14;
  const int size = problem_.size_of(terms);
  std::optional<Held>& held = best_.at(size);
  if (held && likely_loss >= held->model.loss) {
    return;
  }
  if (losses_.size() > kMostRemembered) {
    losses_.clear();
  }
  Terms sorted = terms;
  std::ranges::sort(sorted);
  const auto [entry, is_new] = losses_.try_emplace(sorted);
  if (is_new) {
    entry->second = problem_.fit(sorted).loss;
    work_left_ -= problem_.work_of_fit(size);
  }
  if (!held || entry->second < held->model.loss) {
    held = {{std::move(sorted), size, entry->second}, std::move(terms)};
  }
}

}  // namespace pyfastsub
