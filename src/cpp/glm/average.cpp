#include "glm/average.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "averaging/counting.hpp"

namespace pyfastsub {
namespace {

class GlmPosition final : public Position {
 public:
  GlmPosition(const GlmAveraging& averaging, Poll poll)
      : averaging_(averaging), fitter_(make_fitter(averaging.problem, std::move(poll))) {}

  // Chains come back to the same models again and again.
  double attempt(const Flips& /*flips*/, const Choices& after) override {
    constexpr int kMostKnown = 100'000;
    attempted_ = terms_in(after);
    if (known_.size() > kMostKnown) {
      known_.clear();
    }
    const auto [entry, is_new] = known_.try_emplace(attempted_);
    if (is_new) {
      entry->second = log_fit(attempted_);
    }
    work_ += 1000 + (2.0 * after.size());
    return entry->second;
  }

  void accept() override { current_ = attempted_; }

  void record(std::vector<Moments>& estimates) override { record(current_, {0, 1}, estimates); }

  void record_entering(const Moments& weight, std::vector<Moments>& estimates) override {
    Terms entering;
    std::ranges::set_difference(attempted_, current_, std::back_inserter(entering));
    fit(attempted_);
    for (const int column : averaging_.problem.linear.columns_of(entering)) {
      if (column + 1 < averaging_.estimands.size()) {
        record_one(column, weight, estimates);
      }
    }
  }

  int width(int term) const override { return averaging_.problem.linear.terms[term].width(); }
  double work() const override { return work_ + fitter_->work(); }

  int size_of(const Terms& terms) { return fitter_->size_of(terms); }

  // The log weight without the prior, or minus infinity if these are no model.
  double log_fit(const Terms& terms) {
    if (size_of(terms) > averaging_.max_size() || fit(terms).has_idle_term) {
      return -kInfinity;
    }
    return averaging_.by_size[fitted_.model.size] -
           (fitted_.model.loss * averaging_.problem.null_deviance / 2);
  }

  void record(const Terms& terms, const Moments& weight, std::vector<Moments>& estimates) {
    if (fit(terms).is_separated) {
      estimates.back().add(weight.with(1, 0));
    }
    for (int index = 0; index < averaging_.estimands.size(); ++index) {
      record_one(index, weight, estimates);
    }
  }

 private:
  const Estimate& fit(const Terms& terms) {
    if (fitted_.coefficients.empty() || fitted_.model.terms != terms) {
      fitted_ = fitter_->refit(terms, kInfinity);
    }
    return fitted_;
  }

  void record_one(int index, const Moments& weight, std::vector<Moments>& estimates) {
    if (const auto estimate = fitter_->estimate(averaging_.estimands[index])) {
      estimates[index].add(weight.with(estimate->first, estimate->second));
    }
  }

  const GlmAveraging& averaging_;
  std::unique_ptr<Fitter> fitter_;
  Estimate fitted_;
  Terms current_;
  Terms attempted_;
  std::map<Terms, double> known_;
  double work_ = 0;
};

// One thread's work. It decides the terms in order, so that each model is much like the last.
class Summer {
 public:
  Summer(const GlmAveraging& averaging, Totals& totals, Worker& worker)
      : averaging_(averaging),
        linear_(averaging.problem.linear),
        totals_(totals),
        worker_(worker),
        position_(averaging, [&worker] { worker.poll(); }) {
    for (const Term& term : linear_.terms) {
      widths_.push_back(term.width());
    }
  }

  void solve(Subproblem part) {
    const double before = position_.work();
    const auto is_free = [&](int term) { return part.choices[term] == Choice::kFree; };
    const auto term = std::ranges::find_if(linear_.order, is_free);
    const Terms fixed = terms_in(part.choices);
    const int room = averaging_.max_size() - position_.size_of(fixed);
    if (room > 0 && term != linear_.order.end()) {
      Choices without = part.choices;
      linear_.rules.put_out(without, *term);
      const double share_without = count_models(linear_.rules, without, widths_, room) /
                                   count_models(linear_.rules, part.choices, widths_, room);
      worker_.branch(linear_.rules, std::move(part), *term, std::max(1 - share_without, 0.0));
    } else {
      add(fixed);
    }
    worker_.spend(position_.work() - before + (50.0 * linear_.n_terms()));
  }

 private:
  void add(const Terms& terms) {
    Moments weight{position_.log_fit(terms), 1};
    if (weight.scale == -kInfinity) {
      return;
    }
    for (const int term : terms) {
      weight.scale += averaging_.log_odds[term];
    }
    totals_.all.add(weight);
    for (const int term : terms) {
      totals_.terms[term].add(weight);
    }
    position_.record(terms, weight, totals_.estimates);
    totals_.leaders.offer(weight.scale, terms);
  }

  const GlmAveraging& averaging_;
  const Problem& linear_;
  Totals& totals_;
  Worker& worker_;
  GlmPosition position_;
  std::vector<int> widths_;
};

}  // namespace

std::unique_ptr<Position> glm_position(const GlmAveraging& averaging, Poll poll) {
  return std::make_unique<GlmPosition>(averaging, std::move(poll));
}

Remainder sum_glm_models(const GlmAveraging& averaging, std::vector<Subproblem> parts,
                         Budget budget, Totals& totals, Heartbeat& heartbeat) {
  return sum_in_parallel(
      std::move(parts), budget, totals, heartbeat, [&](Totals& own, Worker& worker) -> Solver {
        return [summer = std::make_shared<Summer>(averaging, own, worker)](Subproblem part) {
          summer->solve(std::move(part));
        };
      });
}

}  // namespace pyfastsub
