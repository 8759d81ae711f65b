#include "stepwise/local_search.hpp"

#include <algorithm>
#include <array>
#include <bit>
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

// NOLINTNEXTLINE(bugprone-random-generator-seed): every run must take the same steps
LocalSearch::LocalSearch(const Problem& problem, int max_size, std::optional<Criterion> criterion)
    : problem_(problem),
      criterion_(std::move(criterion)),
      stepping_(akaike(problem, max_size)),
      records_(max_size + 1, {{}, 0, kInfinity}),
      confirmed_(records_),
      scorer_(problem) {}

template <class AnyStepper>
void LocalSearch::note(const AnyStepper& stepper) {
  Model& record = records_[stepper.size()];
  if (std::max(stepper.rss(), kPerfectFit) < record.loss * (1 - kTie)) {
    record = stepper.model();
    record.loss = std::max(record.loss, 0.0);
    if (criterion_) {
      best_score_ = std::min(best_score_, criterion_->score(record.size, record.loss));
    }
  }
}

const Model& LocalSearch::winner() const {
  return *std::ranges::min_element(records_, {}, [&](const Model& model) {
    return std::pair(criterion_->score(model.size, model.loss), model.loss);
  });
}

// Even with the RSS of the full model.
bool LocalSearch::could_win(int size) const {
  return !criterion_ || criterion_->score(size, problem_.basis.rss) <= best_score_ * (1 + kTie);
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
  for (int larger = size + 1; larger <= max_size(); ++larger) {
    if (could_win(larger)) {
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
    if (is_within(0.5) && could_win(stepper.size())) {
      stepper.descend();
    }
    note(stepper);
  };
  visit();
  while ((is_within(1) || !has_choice) && (!has_choice || is_worth_growing(stepper.size())) &&
         stepper.make(stepper.best_addition(stepping_))) {
    visit();
  }
  // Where the way down meets the way up, it has little more to show a criterion.
  while (is_within(1) && stepper.make(stepper.best_removal(stepping_))) {
    if (criterion_ && stepper.size() <= winner().size &&
        stepper.model().terms == records_[stepper.size()].terms) {
      break;
    }
    visit();
  }
}

// Takes the best move that is not barred, better or worse. A term that has moved is barred for a
// random while, unless moving it back would set a record. So are the scores of late, since another
// set of terms with the same score nearly always has the same span.
template <class AnyStepper>
void LocalSearch::wander(AnyStepper& stepper, const Criterion& criterion, bool keeps_size,
                         int n_steps) {
  constexpr double kSameScore = 1e-8;
  std::vector<int> barred_until(problem_.n_terms() + 1);  // the first stands for no term
  const auto score = [&] { return criterion.score(stepper.size(), stepper.rss()); };
  std::array<double, 16> recent{};
  Model best = stepper.model();
  for (int step = 0; step < n_steps && best.loss > kPerfectFit; ++step) {
    recent[step % recent.size()] = score();
    const double to_beat = criterion.score(best.size, best.loss) * (1 - kSameScore);
    const auto is_allowed = [&](const Move& move) {
      const auto is_same = [&](double old) {
        return std::abs(move.score - old) < kSameScore * old;
      };
      const int until = std::max(barred_until[move.leaving + 1], barred_until[move.entering + 1]);
      return move.score < to_beat || (until <= step && std::ranges::none_of(recent, is_same));
    };
    const Move move = keeps_size ? stepper.best_swap(criterion, false, {}, is_allowed)
                                 : best_move(stepper, criterion, {}, is_allowed);
    if (!stepper.make(move)) {
      break;
    }
    const int n_inside = static_cast<int>(best.terms.size());
    const int n_outside = problem_.n_terms() - n_inside;
    barred_until[move.leaving + 1] = step + 3 + (random_() % (1 + std::min(n_outside / 2, 15)));
    barred_until[move.entering + 1] = step + 1 + (random_() % (2 + std::min(n_inside / 2, 15)));
    barred_until[0] = 0;
    note(stepper);
    if (score() < to_beat) {
      best = stepper.model();
    }
  }
  // Half the time the next size starts from wherever this one ended, which spreads the search.
  if (random_() % 2 == 0 && score() > criterion.score(best.size, best.loss) * (1 + kSameScore)) {
    stepper.go_to(best.terms);
  }
}

// Passes go up and down the sizes, so that a good model of one size leads to good ones beside it.
// Each size gets about the same work, so small models, whose steps are cheap, get more steps.
template <class AnyStepper>
void LocalSearch::make_passes(AnyStepper& stepper, bool all_sizes,
                              const std::function<bool()>& may_go_on) {
  const auto visit = [&](const Move& move) {
    if (!may_go_on() || !stepper.make(move)) {
      return false;
    }
    note(stepper);
    const int n_steps = std::min(4 << std::min(n_passes_, 4), 3 + (1000 / (stepper.size() + 1)));
    wander(stepper, Criterion::of_size(stepper.size()), true, n_steps);
    const Model& record = records_[stepper.size()];
    if (n_passes_ % 2 == 0 && record.loss < stepper.rss() * (1 - 1e-8)) {
      stepper.go_to(record.terms);
    }
    return true;
  };
  for (; may_go_on(); ++n_passes_) {
    int smallest = 0;
    int largest = max_size();
    if (criterion_ && !all_sizes) {
      stepper.go_to(winner().terms);
      wander(stepper, *criterion_, false, 20);
      const int reach = 4 + (winner().size / 4);
      smallest = winner().size - reach;
      largest = std::min(winner().size + reach, largest);
    } else {
      // Large models take long and are seldom wanted, so most passes turn back early.
      largest = std::max(largest >> std::countr_one(n_passes_ % 8U), std::min(largest, 40));
    }
    const double before = stepper.work();
    while (stepper.size() < largest && visit(stepper.best_addition(stepping_))) {
    }
    while (stepper.size() > smallest && visit(stepper.best_removal(stepping_))) {
    }
    if (stepper.work() == before) {
      return;
    }
  }
}

void LocalSearch::improve(double work, double seconds, bool all_sizes, Heartbeat& heartbeat) {
  const auto run = [&](auto stepper) {
    const double limit = stepper.work() + work;
    make_passes(stepper, all_sizes,
                [&] { return stepper.work() < limit && heartbeat.seconds() < seconds; });
  };
  if (ColumnStepper::suits(problem_)) {
    run(ColumnStepper(problem_, products_ ? *products_ : products_.emplace(problem_.root),
                      heartbeat));
  } else {
    run(Stepper(problem_, true, heartbeat));
  }
}

std::vector<Model> LocalSearch::models(Heartbeat& heartbeat) {
  std::vector<Model> models;
  for (int size = 0; size <= max_size(); ++size) {
    Model& confirmed = confirmed_[size];
    if (const Model& record = records_[size];
        record.loss < kInfinity &&
        (record.terms != confirmed.terms || confirmed.loss == kInfinity)) {
      heartbeat.beat();
      // A stepper's rounding errors can flatter a model, or hide a dependency.
      Model scored = could_win(size) ? scorer_.fit(record.terms) : scorer_.refit(record.terms);
      if (scored.size == size && scored.loss < confirmed.loss &&
          !scorer_.has_idle_term(scored.terms)) {
        confirmed = std::move(scored);
      }
    }
    records_[size] = confirmed;
    if (confirmed.loss < kInfinity) {
      models.push_back(confirmed);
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
