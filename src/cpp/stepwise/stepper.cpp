#include "stepwise/stepper.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pyfastsub {

Stepper::Stepper(const Problem& problem, std::unique_ptr<Fits> fits)
    : problem_(problem), rules_(problem.rules), fits_(std::move(fits)) {
  go_to(terms_in(rules_.start()));
}

void Stepper::go_to(const Terms& terms) {
  choices_ = rules_.only(terms);
  fits_->go_to(choices_);
}

void Stepper::toggle(int term) {
  flip(choices_[term]);
  fits_->toggle(choices_, term);
}

// Subtraction cannot resolve an RSS below the rounding error of the present one.
double Stepper::score_of(const Criterion& criterion, Outcome outcome) const {
  return criterion.score(outcome.size,
                         std::max({outcome.rss, 64 * kRoundoff * rss(), kPerfectFit}));
}

// The terms outside that add nothing themselves, and so come free with any term that needs them.
Terms Stepper::idle_needs() {
  Terms idle;
  for (int term = 0; problem_.may_overlap && term < problem_.n_terms(); ++term) {
    if (choices_[term] == Choice::kOut && !rules_.dependents(term).empty() &&
        after_toggling(term).size == size()) {
      idle.push_back(term);
    }
  }
  return idle;
}

Move Stepper::best_addition(const Criterion& criterion, Move best, const Filter& filter) {
  Choices available = choices_;
  const Terms idle = idle_needs();
  for (int term = 0; term < problem_.n_terms(); ++term) {
    const auto lend_needs = [&](Choice choice) {
      for (const int needed : rules_.needs(term)) {
        if (std::ranges::binary_search(idle, needed)) {
          available[needed] = choice;
        }
      }
    };
    lend_needs(Choice::kIn);
    const bool may_enter = rules_.may_enter(available, term);
    lend_needs(Choice::kOut);
    if (may_enter) {
      if (const Outcome after = after_toggling(term); after.size > size()) {
        best.consider({.entering = term, .score = score_of(criterion, after)}, filter);
      }
    }
  }
  return best;
}

Move Stepper::best_removal(const Criterion& criterion, Move best, const Filter& filter) {
  for (int term = problem_.n_terms() - 1; term >= 0; --term) {
    if (rules_.may_leave(choices_, term)) {
      best.consider({.leaving = term, .score = score_of(criterion, after_toggling(term))}, filter);
    }
  }
  return best;
}

Move Stepper::best_swap(const Criterion& criterion, bool any_width, Move best,
                        const Filter& filter) {
  const auto width = [&](int term) { return problem_.terms[term].width(); };
  Terms outside;
  for (int term = 0; term < problem_.n_terms(); ++term) {
    if (choices_[term] == Choice::kOut) {
      outside.push_back(term);
    }
  }
  Terms wide = outside;
  std::erase_if(wide, [&](int term) { return width(term) <= 1; });

  for (int leaving = 0; leaving < problem_.n_terms(); ++leaving) {
    if (!rules_.may_leave(choices_, leaving)) {
      continue;
    }
    const auto may_replace_it = [&](int term) { return rules_.may_enter(choices_, term, leaving); };
    // One column for another takes no update, unless an aliased one would step in.
    const bool scans = fits_->sweep() != nullptr && width(leaving) == 1 &&
                       (!problem_.may_overlap || after_toggling(leaving).size < size());
    if (scans && criterion.allows(size())) {
      const auto bar = [&] { return criterion.loss_at(size(), best.score * (1 - kTie)); };
      fits_->sweep()->scan_swaps(leaving, bar(), [&](int entering, double rss) {
        if (may_replace_it(entering)) {
          best.consider({leaving, entering, score_of(criterion, {size(), rss})}, filter);
        }
        return bar();
      });
    }
    Terms rivals = scans ? wide : outside;
    std::erase_if(rivals, [&](int term) {
      return (!any_width && width(term) != width(leaving)) || !may_replace_it(term);
    });
    if (!rivals.empty()) {
      best = best_replacement(criterion, leaving, rivals, best, filter);
    }
  }
  return best;
}

Move Stepper::best_replacement(const Criterion& criterion, int leaving, const Terms& rivals,
                               Move best, const Filter& filter) {
  toggle(leaving);
  for (const int entering : rivals) {
    if (const Outcome after = after_toggling(entering); after.size > size()) {
      best.consider({leaving, entering, score_of(criterion, after)}, filter);
    }
  }
  toggle(leaving);
  return best;
}

bool Stepper::make(const Move& move) {
  if (move.leaving >= 0) {
    toggle(move.leaving);
  }
  if (move.entering >= 0) {
    for (const int needed : rules_.needs(move.entering)) {
      if (choices_[needed] == Choice::kOut) {
        toggle(needed);
      }
    }
    toggle(move.entering);
  }
  shed_idle_terms();
  return move.exists();
}

// Later terms go first. One that goes may release those that it needed.
void Stepper::shed_idle_terms() {
  for (bool again = problem_.may_overlap; std::exchange(again, false);) {
    for (int term = problem_.n_terms() - 1; term >= 0; --term) {
      if (rules_.may_leave(choices_, term) && after_toggling(term).size >= size()) {
        toggle(term);
        again |= !rules_.needs(term).empty();
      }
    }
  }
}

void Stepper::fill(const Criterion& criterion) {
  Terms terms(problem_.n_terms());
  std::iota(terms.begin(), terms.end(), 0);
  std::ranges::sort(terms, {},
                    [&](int term) { return std::pair(rules_.needs(term).size(), term); });
  for (const int term : terms) {
    if (choices_[term] == Choice::kOut &&
        (rules_.is_tied(term) || after_toggling(term).size > size())) {
      toggle(term);
    }
  }
  shed_idle_terms();
  const auto is_inside = [&](int term) { return choices_[term] == Choice::kIn; };
  const auto ends_conflict = [&](const Move& move) {
    return std::ranges::any_of(rules_.conflicts(move.leaving), is_inside);
  };
  // A term that went for the sake of one that has gone since may come back.
  while (rules_.has_conflicts() &&
         (make(best_removal(criterion, {}, ends_conflict)) || make(best_addition(criterion)))) {
  }
}

void Stepper::descend_by(const Criterion& criterion, const std::function<Move(Move)>& find) {
  const auto score = [&] { return criterion.score(size(), std::max(rss(), kPerfectFit)); };
  while (true) {
    const double to_beat = score();
    const Terms before = terms_in(choices_);
    const Move move = find({.score = to_beat});
    if (!move.exists()) {
      return;
    }
    make(move);
    if (score() >= to_beat * (1 - kTie)) {  // The gain was rounding error.
      go_to(before);
      return;
    }
  }
}

void Stepper::descend() {
  const Criterion same_size = Criterion::of_size(size());
  descend_by(same_size, [&](Move bar) { return best_swap(same_size, false, bar); });
}

void Stepper::descend(const Criterion& criterion, bool swaps) {
  descend_by(criterion, [&](Move bar) {
    return swaps ? best_move(*this, criterion, bar)
                 : best_addition(criterion, best_removal(criterion, bar));
  });
}

}  // namespace pyfastsub
