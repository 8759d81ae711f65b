// Depth-first branch and bound for a logistic or Poisson model. A node fixes its strongest term and
// goes on with the same fit; the branch that drops the term waits, with a guess at its own fit.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "glm/dual_bound.hpp"
#include "glm/fitter.hpp"
#include "glm/newton.hpp"
#include "glm/problem.hpp"
#include "glm/wald.hpp"
#include "linear/least_squares.hpp"
#include "linear/term_fit.hpp"
#include "simd/target.hpp"
#include "tree/incumbents.hpp"
#include "tree/sizes.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

class GlmTree {
 public:
  GlmTree(const GlmProblem& problem, bool exhaustive, Incumbents& incumbents, Worker& worker)
      : problem_(problem),
        linear_(problem.linear),
        exhaustive_(exhaustive),
        incumbents_(incumbents),
        worker_(worker),
        ranks_(linear_.root),
        fitter_(problem, [&worker] { worker.poll(); }),
        newton_(problem, [&worker] { worker.poll(); }),
        wald_(problem, newton_),
        bound_(problem, newton_, wald_, worker) {}

  void solve(Subproblem part) {
    is_hard_ |= part.share < 1;  // or it would not have been divided
    waiting_.push_back({std::move(part), {}});
    while (!waiting_.empty()) {
      node_ = std::move(waiting_.back());
      waiting_.pop_back();
      descend();
      while (!waiting_.empty() && worker_.out_of_budget()) {
        hand_back_first();
      }
    }
  }

 private:
  struct Node {
    Subproblem part;
    Coefficients guess;
  };

  void descend() {
    n_fitted_terms_ = -1;
    while (reduce()) {
      const int term = choose_term();
      if (term < 0) {
        break;
      }
      node_.part.share /= 2;
      waiting_.push_back({part_, is_fitted() ? wald_.without(term) : node_.guess});
      linear_.rules.put_out(waiting_.back().part.choices, term);
      linear_.rules.put_in(part_.choices, term);
      account();
      if (worker_.out_of_budget()) {
        waiting_.push_back(std::move(node_));
        return;
      }
      if (worker_.others_idle() && is_fitted() + waiting_.size() > 1) {
        hand_back_first();
      }
    }
    account();
    worker_.report_done(part_.share);
  }

  void hand_back_first() {
    worker_.hand_back(std::move(waiting_.front().part));
    waiting_.pop_front();
  }

  void account() {
    const double work = fitter_.work() + newton_.work() + ranks_.work();
    worker_.spend(work - std::exchange(work_, work) + (20.0 * linear_.n_terms()));
    worker_.poll();
  }

  // The term to branch on, or -1 if the node is finished.
  int choose_term() {
    if (!is_worth_bounding()) {
      return is_tied(smallest_open()) ? std::ranges::min(free_) : free_.front();
    }
    set_apart_other_prices();
    if (!is_fitted()) {
      fit_all();
    }
    if (done()) {
      return -1;
    }
    wald_.assign(free_);
    if (is_converged_ && wald_.count() > 0) {
      tighten();
    }
    if (done()) {
      return -1;
    }
    if (is_tied(smallest_open())) {  // The first model that is found then wins the tie.
      return std::ranges::min(free_);
    }
    if (newton_.means().is_split) {
      return wald_.largest_term(free_);
    }
    if (!wald_.entangled().empty()) {
      return wald_.largest_term(wald_.entangled());
    }
    if (wald_.count() == 0) {
      return free_.front();
    }
    return wald_.strongest_term(understated_, bound_.price());
  }

  bool done() const { return part_.largest_open() < 0; }
  int depth() const { return part_.largest_open() - fixed_size_; }
  bool is_fitted() const { return n_fitted_terms_ == fixed_.size() + free_.size(); }
  // No model is worse than the null one.
  double limit(int size) const { return std::min(incumbents_.limit(size), 1.001); }

  int smallest_open() const {
    int size = 0;
    while (!part_.open(size)) {
      ++size;
    }
    return size;
  }

  // Deals with the fixed terms' own model, and lists the free terms. False if nothing is left.
  bool reduce() {
    raise_lower_bounds([](int /*size*/) { return 0.0; });
    fixed_ = terms_in(part_.choices);
    if (done() || !find_fixed_size() || depth() < 0) {
      return false;
    }
    if (part_.open(fixed_size_)) {
      consider_fixed();
    }
    list_free();
    const int room = linear_.rules.most_columns(free_, widths_);
    for (int size = part_.largest_open(); size >= 0; --size) {
      const int added = size - fixed_size_;
      if (added <= 0 || added > room ||
          (is_tied(size) && part_.open(size) && !could_win_tie(size))) {
        part_.close(size);
      }
    }
    return !done();
  }

  // False if a fixed term is idle, as it then is beside any further terms too.
  bool find_fixed_size() {
    const Columns columns = linear_.columns_of(fixed_);
    fixed_size_ = static_cast<int>(columns.size());
    if (linear_.is_full_rank() && !linear_.may_overlap) {
      return true;
    }
    ranks_.fit(columns);
    fixed_size_ = ranks_.size();
    const auto may_leave = [&](int term) { return linear_.rules.may_leave(part_.choices, term); };
    return find_idle_term(linear_, fixed_, ranks_, may_leave) < 0;
  }

  void list_free() {
    free_.clear();
    widths_.clear();
    for (const int term : linear_.order) {
      if (part_.choices[term] != Choice::kFree) {
        continue;
      }
      if (const int width = linear_.terms[term].width(); width > depth() && !linear_.may_overlap) {
        linear_.rules.put_out(part_.choices, term);
      } else {
        free_.push_back(term);
        widths_.push_back(width);
      }
    }
  }

  void consider_fixed() {
    const double bar = incumbents_.limit(fixed_size_);
    if (incumbents_.holds(fixed_) || fitter_.refit(fixed_, bar).lower > bar) {
      return;
    }
    Estimate estimate = fitter_.fit(fixed_);
    if (estimate.model.size == fixed_size_ && estimate.model.loss <= bar &&
        !estimate.has_idle_term) {
      incumbents_.offer(std::move(estimate.model));
    }
  }

  // Whether the best of this size so far fits as well as any model can.
  bool is_tied(int size) const {
    return problem_.has_ties_at_least_loss &&
           incumbents_.limit(size) <= (problem_.least_loss * (1 + 1e-10)) + (2 * kPerfectFit);
  }

  bool could_win_tie(int size) const {
    const Terms earliest = linear_.rules.earliest(fixed_, free_, size - fixed_size_);
    return incumbents_.could_displace(earliest, size, problem_.least_loss);
  }

  bool is_worth_bounding() const {
    const auto cost_of_step = [&](double size) {
      return (size * size * (problem_.length() + (3 * size))) + (200.0 * problem_.length());
    };
    const int n_columns = std::reduce(widths_.begin(), widths_.end(), fixed_size_);
    if (exhaustive_ || (n_columns >= problem_.n_rows && linear_.basis.is_wide)) {
      return false;
    }
    const double listing = count_subsets(widths_, depth()) * cost_of_step(fixed_size_ + depth());
    return linear_.may_overlap || listing > 3 * cost_of_step(n_columns);
  }

  // One price must serve all of a node's sizes, so their limits must lie near a line.
  void set_apart_other_prices() {
    for (bool is_curved = true; is_curved;) {
      const int first = smallest_open();
      const int last = part_.largest_open();
      const double price = price_between(first, last);
      is_curved = false;
      for (int size = first + 1; size < last; ++size) {
        const double on_line = limit(first) - (price * (size - first));
        is_curved |= part_.open(size) && std::abs(limit(size) - on_line) > (0.5 * price) + 1e-12;
      }
      if (is_curved) {
        part_.share /= 2;
        waiting_.push_back(node_);
        for (int size = first; size <= last; ++size) {
          (size > (first + last) / 2 ? waiting_.back().part : part_).close(size);
        }
      }
    }
  }

  double price_between(int first, int last) const {
    return first < last ? std::max(limit(first) - limit(last), 0.0) / (last - first) : 0;
  }

  void fit_all() {
    Terms all = fixed_;
    all.insert(all.end(), free_.begin(), free_.end());
    n_fitted_terms_ = std::ssize(all);
    double highest = 0;
    for (int size = 0; size <= part_.largest_open(); ++size) {
      highest = part_.open(size) ? std::max(highest, limit(size)) : highest;
    }
    Stopping stopping = Stopping::rough(problem_.unit_deviance());
    stopping.above = highest * problem_.null_deviance;
    stopping.if_split = true;
    is_converged_ = newton_.fit(linear_.columns_of(std::move(all)), node_.guess, stopping);
    node_.guess = newton_.spread(newton_.coefficients());
    raise_lower_bounds([&](int /*size*/) { return newton_.lower(); });
  }

  // A proof costs several fits, so it is tried only where it looks like finishing the node.
  void tighten() {
    const int first = smallest_open();
    int unaccounted = std::reduce(widths_.begin(), widths_.end());
    for (const Wald::Contrast& contrast : wald_.contrasts()) {
      unaccounted -= contrast.width;
    }
    const Wanted wanted{std::max(first - fixed_size_ - unaccounted, 0), depth(),
                        price_between(first, part_.largest_open()) * problem_.null_deviance};
    const double expected = shortfall(bound_.estimate(wanted));
    is_hard_ |= expected > 3 * bound_.price();
    if (is_hard_ && understated_.empty() && !linear_.basis.is_wide) {
      std::call_once(problem_.understated_once, [&] {
        problem_.understated = find_understated(problem_, [&] { worker_.poll(); });
      });
      understated_ = problem_.understated;
    }
    if (expected > 0) {
      return;
    }
    // The first proofs must also teach the bound which rows lack room.
    const int n_tries = std::max(6 - n_proofs_++, 2);
    for (int count = 0; count < n_tries && !done(); ++count) {
      const std::vector<double> lower = bound_.prove(wanted);
      raise_lower_bounds([&](int size) { return lower[size - fixed_size_]; });
      if (!bound_.is_cramped()) {
        break;
      }
    }
  }

  // How far these deviances, by the number of free columns kept, are from closing all the sizes.
  double shortfall(const std::vector<double>& deviances) const {
    double most = -kInfinity;
    for (int added = 1; added <= depth(); ++added) {
      if (part_.open(fixed_size_ + added)) {
        most = std::max(most,
                        (limit(fixed_size_ + added) * problem_.null_deviance) - deviances[added]);
      }
    }
    return most;
  }

  template <class Deviance>
  void raise_lower_bounds(Deviance deviance) {
    for (int size = part_.largest_open(); size >= 0; --size) {
      if (part_.open(size)) {
        double& lower = part_.lower[size];
        lower = std::max(lower, deviance(size) / problem_.null_deviance);  // a NaN raises nothing
        if (lower > incumbents_.limit(size)) {
          part_.close(size);
        }
      }
    }
  }

  const GlmProblem& problem_;
  const Problem& linear_;
  bool exhaustive_;
  Incumbents& incumbents_;
  Worker& worker_;
  LeastSquares ranks_;
  NewtonFitter fitter_;  // of single models
  Newton newton_;        // of all a node's terms
  Wald wald_;
  DualBound bound_;
  std::deque<Node> waiting_;
  Node node_;
  Subproblem& part_ = node_.part;
  Terms fixed_;
  int fixed_size_ = 0;
  Terms free_;
  std::vector<int> widths_;  // of those
  std::ptrdiff_t n_fitted_terms_ = -1;
  bool is_converged_ = false;
  bool is_hard_ = false;
  std::vector<double> understated_;  // empty until the search proves hard
  int n_proofs_ = 0;
  double work_ = 0;
};

PYFASTSUB_END_KERNELS
