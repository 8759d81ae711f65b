#include "stepwise/local_search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pyfastsub {
namespace {

Criterion akaike(const Problem& problem, int max_size) {
  Criterion criterion{std::vector(max_size + 1, 1.0), std::vector(max_size + 1, 0.0)};
  for (int size = 1; size <= max_size; ++size) {
    criterion.slope[size] = criterion.slope[size - 1] * std::exp(2 / problem.root.freedom);
  }
  return criterion;
}

}  // namespace

LocalSearch::LocalSearch(const Problem& problem, int max_size, std::optional<Criterion> criterion)
    : problem_(problem),
      criterion_(std::move(criterion)),
      stepping_(akaike(problem, max_size)),
      records_(max_size + 1),
      scorer_(problem) {}

// Says whether the stepper's model is the best of its size so far.
bool LocalSearch::note(const Stepper& stepper) {
  Record& record = records_[stepper.size()];
  const bool is_better = std::max(stepper.rss(), kPerfectFit) < record.model.loss * (1 - kTie);
  if (is_better) {
    record = {stepper.model()};
  }
  return is_better;
}

const Model& LocalSearch::winner() const {
  const auto score = [&](const Record& record) {
    const Model& model = record.model;
    return std::pair(criterion_->score(model.size, model.loss), model.loss);
  };
  return std::ranges::min_element(records_, {}, score)->model;
}

// Sizes that cannot win only fill the path, so they are left out where they would be slow.
bool LocalSearch::is_worth_growing(int size) const {
  constexpr double kCheapWork = 3e7;
  if (!criterion_ || 1.0 * size * problem_.root.values.size() < kCheapWork) {
    return true;
  }
  if (size > 20 + (2 * winner().size)) {
    return false;
  }
  const double to_beat = criterion_->score(winner().size, winner().loss);
  for (int larger = size + 1; larger <= max_size(); ++larger) {
    if (criterion_->score(larger, problem_.basis.rss) < to_beat) {
      return true;
    }
  }
  return false;
}

void LocalSearch::start(double work, double seconds, Heartbeat& heartbeat) {
  Stepper stepper(problem_, true, heartbeat);
  bool has_choice = false;
  const auto is_within = [&](double share) {
    return stepper.work() < share * work && heartbeat.seconds() < share * seconds;
  };
  const auto visit = [&] {
    has_choice |= !criterion_ || criterion_->allows(stepper.size());
    if (is_within(0.5)) {
      stepper.descend();
    }
    note(stepper);
  };
  visit();
  while ((is_within(1) || !has_choice) && (!has_choice || is_worth_growing(stepper.size())) &&
         stepper.make(stepper.best_addition(stepping_))) {
    visit();
  }
  while (is_within(1) && stepper.make(stepper.best_removal(stepping_))) {
    visit();
  }
}

// Takes the best move that is not barred, better or worse. A term that has moved is barred for a
// random while, unless moving it back would set a record.
void LocalSearch::wander(Stepper& stepper, const Criterion& criterion, bool keeps_size,
                         int n_steps) {
  std::vector<int> barred_until(problem_.n_terms() + 1);  // the first stands for no term
  const auto score = [&] { return criterion.score(stepper.size(), stepper.rss()); };
  Model best = stepper.model();
  for (int step = 0; step < n_steps && best.loss > kPerfectFit; ++step) {
    const double to_beat = criterion.score(best.size, best.loss) * (1 - 1e-9);
    const auto is_allowed = [&](const Move& move) {
      // A move to an equal score is nearly always to a copy of the same span.
      return std::abs(move.score - score()) > 1e-9 * score() &&
             (move.score < to_beat ||
              std::max(barred_until[move.leaving + 1], barred_until[move.entering + 1]) <= step);
    };
    const Move move = keeps_size ? stepper.best_swap(criterion, false, {}, is_allowed)
                                 : stepper.best_move(criterion, {}, is_allowed);
    if (!stepper.make(move)) {
      break;
    }
    const int n_inside = static_cast<int>(best.terms.size());
    const int n_outside = problem_.n_terms() - n_inside;
    barred_until[move.leaving + 1] = step + 2 + (random_() % (1 + std::min(n_outside / 2, 12)));
    barred_until[move.entering + 1] = step + 2 + (random_() % (1 + std::min(n_inside / 2, 12)));
    barred_until[0] = 0;
    note(stepper);
    if (score() < to_beat) {
      best = stepper.model();
    }
  }
  stepper.go_to(best.terms);
}

std::pair<int, int> LocalSearch::sizes_in_play() const {
  if (!criterion_) {
    return {0, max_size()};
  }
  const int size = winner().size;
  const int reach = 4 + (size / 4);
  return {size - reach, std::min(size + reach, max_size())};
}

// Passes go up and down the sizes, so that a good model of one size leads to good ones beside it.
void LocalSearch::improve(double work, double seconds, Heartbeat& heartbeat) {
  for (double spent = 0; spent < work && heartbeat.seconds() < seconds; ++n_passes_) {
    Stepper stepper(problem_, true, heartbeat);  // afresh, so that rounding errors do not pile up
    const auto may_go_on = [&] {
      return spent + stepper.work() < work && heartbeat.seconds() < seconds;
    };
    const auto [smallest, largest] = sizes_in_play();
    const int n_steps = std::min(2 + (2 * n_passes_), 30);
    const auto visit = [&] {
      note(stepper);
      wander(stepper, Criterion::of_size(stepper.size()), true, n_steps);
      const Model& record = records_[stepper.size()].model;
      if (n_passes_ % 2 == 0 && record.loss < stepper.rss() * (1 - 1e-9)) {
        stepper.go_to(record.terms);
      }
    };
    if (criterion_) {
      stepper.go_to(winner().terms);
      wander(stepper, *criterion_, false, n_steps);
    }
    while (may_go_on() && stepper.size() < largest &&
           stepper.make(stepper.best_addition(stepping_))) {
      visit();
    }
    while (may_go_on() && stepper.size() > smallest &&
           stepper.make(stepper.best_removal(stepping_))) {
      visit();
    }
    while (criterion_ && may_go_on() && stepper.size() < winner().size &&
           stepper.make(stepper.best_addition(stepping_))) {
      visit();
    }
    spent += stepper.work() + 1e5;
  }
}

std::vector<Model> LocalSearch::models(Heartbeat& heartbeat) {
  std::vector<Model> models;
  for (Record& record : records_) {
    if (!record.is_scored && record.model.loss < kInfinity) {
      heartbeat.beat();
      const Model scored = scorer_.fit(record.model.terms);
      // The sweep's rounding errors can hide a dependency.
      const bool is_sound =
          scored.size == record.model.size && !scorer_.has_idle_term(scored.terms);
      record = is_sound ? Record{scored, true} : Record{};
    }
    if (record.is_scored) {
      models.push_back(record.model);
    }
  }
  return models;
}

Model polish(const Problem& problem, const Terms& terms, const Criterion& criterion,
             Heartbeat& heartbeat) {
  Stepper stepper(problem, true, heartbeat);
  stepper.go_to(terms);
  stepper.descend(criterion);
  TermFit scorer(problem);
  const Model polished = scorer.fit(stepper.model().terms);
  const bool is_sound = criterion.allows(polished.size) && !scorer.has_idle_term(polished.terms);
  return is_sound ? polished : scorer.fit(terms);
}

}  // namespace pyfastsub
