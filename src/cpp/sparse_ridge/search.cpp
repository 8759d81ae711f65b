#include "sparse_ridge/search.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "sparse_ridge/bound.hpp"
#include "sparse_ridge/descent.hpp"
#include "sparse_ridge/extensions.hpp"
#include "sparse_ridge/node.hpp"

namespace pyfastsub {
namespace {

// Columns are branched on together if they correlate this much, while their shares stay below
// these. A new group should leave its slot a little short, and a group's part should split its
// slot.
constexpr double kLeastCorrelation = 0.3;
constexpr double kSharesOfGroup = 0.95;
constexpr double kSharesOfPart = 0.8;
constexpr double kLeastUsefulBound = 0.2;  // as a share of the limit

class RidgeSearch {
 public:
  RidgeSearch(const RidgeProblem& problem, Incumbents& incumbents, Worker& worker)
      : problem_(problem),
        incumbents_(incumbents),
        worker_(worker),
        extensions_(problem, incumbents.max_size()),
        descent_(problem),
        bound_(problem) {}

  // Depth first, with the branch that takes terms in before the one that leaves them out.
  void solve(Subproblem part) {
    const int size = part.largest_open();
    waiting_.push_back(RidgeNode::of(problem_, std::move(part), size));
    while (!waiting_.empty()) {
      node_ = std::move(waiting_.back());
      waiting_.pop_back();
      if (!visit()) {
        worker_.report_done(node_.share);
      }
      poll();
      while (!waiting_.empty() && (worker_.out_of_budget() || can_spare_one())) {
        worker_.hand_back(std::move(waiting_.front()).as_part());
        waiting_.erase(waiting_.begin());
      }
    }
  }

 private:
  double limit() const { return incumbents_.limit(node_.size); }
  bool can_spare_one() const { return waiting_.size() > 1 && worker_.others_idle(); }

  // Returns the work since the last call.
  double poll() {
    const double work =
        extensions_.take_work() + std::exchange(descent_.work, 0) + std::exchange(bound_.work, 0);
    worker_.spend(work);
    worker_.poll();
    return work;
  }

  // About what it would take to settle the node by scans alone.
  double work_of_scans() {
    const double per_column = 10 + (extensions_.gram().share_missing() * problem_.work_of_dot());
    double work = 2e3 + (per_column * problem_.n_columns());
    const double n_free = node_.free.size();
    for (int taken = 0; taken + 1 < node_.slots && 2 * taken < n_free; ++taken) {
      work *= (n_free - taken) / (taken + 1);
    }
    return work;
  }

  // Says whether the node has left work waiting.
  bool visit() {
    if (!is_open()) {
      return false;
    }
    // Once relaxations have failed for about as long as scans would take, scans finish the job.
    if (node_.slots == 2 && node_.work_on_pairs > work_of_scans() / 2 &&
        settle_by_scans(node_.groups.empty() ? node_.free : node_.groups.front())) {
      waiting_.push_back(std::move(node_));
      return true;
    }
    if (node_.slots > 1) {
      relax();
      node_.work_on_pairs += node_.slots == 2 ? last_relaxation_ : 0;
      if (!is_open()) {
        return false;
      }
    }
    if (node_.slots == 0) {
      score(node_.fixed);
    } else if (node_.slots == 1) {
      scan(node_.fixed, node_.choices, node_.groups.empty() ? node_.free : node_.groups.front());
    } else {
      branch();
    }
    return node_.slots > 1;
  }

  bool is_open() {
    worker_.spend(2e3 + (10.0 * node_.free.size()) + (0.2 * problem_.n_terms()));
    return node_.lower <= limit() && node_.tidy(problem_) && could_win_tie();
  }

  // Among perfect fits, only earlier terms are better.
  bool could_win_tie() const {
    if (limit() > kPerfectFit) {
      return true;
    }
    Terms earliest = node_.fixed;
    int room = node_.slots;
    for (int term = 0; term < problem_.n_terms() && room > 0; ++term) {
      const bool may_be_needed = !problem_.rules.dependents(term).empty();
      if (node_.choices[term] == Choice::kFree && (problem_.width(term) > 0 || may_be_needed)) {
        earliest.push_back(term);
        room -= problem_.width(term);
      }
    }
    std::ranges::sort(earliest);
    return incumbents_.could_displace(earliest, node_.size);
  }

  void score(Terms terms) {
    std::ranges::sort(terms);
    if (!incumbents_.holds(terms)) {
      worker_.spend(problem_.work_of_fit(node_.size));
      if (Model model = problem_.fit(std::move(terms)); model.loss <= limit()) {
        incumbents_.offer(std::move(model));
      }
      worker_.poll();
    }
  }

  // Scores those models with one more column that might reach the limit, the likeliest first.
  void scan(const Terms& fixed, const Choices& choices, const Terms& candidates) {
    extensions_.fit(fixed);
    std::vector<std::pair<double, int>> passed;
    const double needed = extensions_.loss() - limit();
    for (const int term : candidates) {
      const int column = problem_.first_column(term);
      if (extensions_.may_gain(column, needed) && problem_.width(term) == 1 &&
          choices[term] == Choice::kFree) {
        passed.emplace_back(-extensions_.gain(column), term);
      }
    }
    worker_.spend(6.0 * candidates.size());
    std::ranges::sort(passed);
    for (const auto& [change, term] : passed) {
      Terms terms = fixed;
      terms.push_back(term);
      std::ranges::copy_if(problem_.rules.needs(term), std::back_inserter(terms),
                           [&](int needed) { return choices[needed] != Choice::kIn; });
      if (extensions_.loss() + change <= limit() && problem_.size_of(terms) == node_.size) {
        score(std::move(terms));
      }
    }
  }

  // Raises the node's bound until it passes the limit or never can, and screens its terms. Descent
  // on a working set takes turns with passes over all the free terms, which alone prove anything.
  void relax() {
    constexpr int kMostRounds = 200;
    // The root's bound is the gap if the search is stopped, so it is wanted even where it is short.
    const bool is_root = node_.lower == 0;
    descent_.begin(node_);
    std::size_t n_moved = 0;  // since the last pass
    // Under a tiny penalty, descent can take far longer than the node is worth.
    const double most_work = work_of_scans() / 4;
    last_relaxation_ = 0;
    for (int round = 0; round < kMostRounds && last_relaxation_ < most_work; ++round) {
      const double before = descent_.loss();
      const double loss = descent_.descend(round == 0 ? 2 : 3);
      const double aim = is_root && loss < limit() ? 0.9 * loss : limit();
      const bool is_hopeless = loss < aim;
      const bool has_stalled = before - loss < 1e-7 * loss;
      n_moved += 10 * descent_.working().size();
      last_relaxation_ += poll();
      if (!is_hopeless && !has_stalled && n_moved < node_.free.size() &&
          bound_.evaluate(node_, descent_.working(), descent_.residual()) <= aim) {
        continue;
      }
      n_moved = 0;
      node_.lower = std::max(node_.lower, bound_.evaluate(node_, node_.free, descent_.residual()));
      if (node_.lower > limit()) {
        return;
      }
      descent_.dismiss_zeros();
      const int n_admitted = admit_violators();
      if (bound_.screen(node_, node_.free, limit()) > 0) {
        descent_.leave_warm_start(node_);
        if (!is_open() || node_.slots <= 1) {
          return;
        }
        descent_.begin(node_);
      }
      if (is_hopeless || node_.lower > aim || (n_admitted == 0 && has_stalled)) {
        break;
      }
    }
    last_relaxation_ += poll();
    descent_.leave_warm_start(node_);
  }

  // Brings into the working set the terms that would move the most. Says how many.
  int admit_violators() {
    std::vector<std::pair<double, int>> violators;
    for (const int term : node_.free) {
      const double price = descent_.price(term, bound_.group_of(term));
      if (bound_.score(term) > price && !descent_.is_working(term)) {
        violators.emplace_back(-bound_.score(term) / (price + 1e-300), term);
      }
    }
    const auto most = std::min<std::size_t>(
        violators.size(), (descent_.working().size() / 2) + (2 * node_.slots) + 8);
    std::ranges::partial_sort(violators, violators.begin() + most);
    for (const auto& [violation, term] : std::span(violators).first(most)) {
      descent_.admit(term);
    }
    worker_.spend((10.0 * node_.free.size()) + (200.0 * most));
    return static_cast<int>(most);
  }

  // A free term that this one needs, or else itself. That has to be decided first anyway.
  int first_needed(int term) const {
    const Terms& needs = problem_.rules.needs(term);
    const auto first = std::ranges::find_if(needs, [&](int needed) {
      return node_.choices[needed] == Choice::kFree && problem_.width(needed) > 0;
    });
    return first == needs.end() ? term : first_needed(*first);
  }

  // Either one or more of a term and its neighbours enter, or none does.
  void branch() {
    const Terms ranked = by_promise();
    if (node_.slots == 2 && settle_by_scans(for_scans(ranked))) {
      waiting_.push_back(std::move(node_));
      return;
    }
    const Terms near = neighbours(first_needed(ranked.front()));
    node_.share /= 2;
    RidgeNode without = node_;
    for (const int term : near) {
      problem_.rules.put_out(without.choices, term);
    }
    if (near.size() == 1) {
      problem_.rules.put_in(node_.choices, near.front());
    } else {
      if (const int group = node_.group_of(near.front()); group >= 0) {
        node_.groups.erase(node_.groups.begin() + group);
      }
      node_.groups.push_back(near);
    }
    waiting_.push_back(std::move(without));
    waiting_.push_back(std::move(node_));
  }

  // The free terms that the relaxation uses, those that most need deciding first. Never empty.
  Terms by_promise() const {
    std::vector<std::pair<double, int>> promises;
    for (const int term : descent_.working()) {
      if (const double size = descent_.magnitude(term); size > 0) {
        // Putting it in gains what its share is short of 1, and putting it out gains in any case.
        const double shortfall = 1.02 - descent_.share(term);
        promises.emplace_back(-size * size * problem_.width(term) * shortfall, term);
      }
    }
    std::ranges::sort(promises);
    Terms terms;
    std::ranges::copy(promises | std::views::values, std::back_inserter(terms));
    return terms.empty() ? Terms{node_.free.front()} : terms;
  }

  // With two slots left, a scan settles a term for less than a relaxation costs. Takes the terms to
  // settle before the next one: a whole group if that is cheap, or the most promising third.
  Terms for_scans(Terms ranked) {
    if (!node_.groups.empty()) {
      const Terms& group = *std::ranges::min_element(node_.groups, {}, &Terms::size);
      double work = 0;
      for (const int term : group) {
        work +=
            extensions_.gram().work_for(problem_.first_column(term)) + (3.0 * problem_.n_columns());
      }
      return work < 8 * last_relaxation_ ? group : Terms{};
    }
    ranked.resize(1 + (ranked.size() / 3));
    return ranked;
  }

  // Scans the models with each of these terms, and puts it out. Says whether any was.
  bool settle_by_scans(const Terms& terms) {
    constexpr std::size_t kMostSettled = 128;  // at a time, so that the search can stop
    bool has_settled = false;
    Terms fixed = node_.fixed;
    fixed.push_back(-1);
    for (const int listed : std::span(terms).first(std::min(terms.size(), kMostSettled))) {
      const int term = fixed.back() = first_needed(listed);
      if (node_.choices[term] != Choice::kFree) {
        continue;
      }
      if (problem_.width(term) != 1 || !problem_.rules.may_enter(node_.choices, term)) {
        break;
      }
      const auto unmet = std::ranges::find_if(node_.groups, [&](const Terms& group) {
        return !std::ranges::binary_search(group, term);
      });
      Choices with = node_.choices;
      problem_.rules.put_in(with, term);
      scan(fixed, with, unmet == node_.groups.end() ? node_.free : *unmet);
      problem_.rules.put_out(node_.choices, term);
      has_settled = true;
      poll();
    }
    return has_settled;
  }

  // The term and those most like it, while their shares are short of a slot. Sorted.
  Terms neighbours(int pivot) {
    // A group takes no slot away, so it only adds nodes unless the bound can make use of it.
    if (problem_.width(pivot) > 1 || node_.lower < kLeastUsefulBound * limit()) {
      return {pivot};
    }
    const int group = node_.group_of(pivot);
    const int own = problem_.first_column(pivot);
    const float* products = extensions_.gram()[own];
    // Among few rows, even unrelated columns correlate, and a group of those helps no bound.
    const double by_chance = std::min(6 / std::sqrt(problem_.n_rows()), 0.7);
    const double least = std::max(kLeastCorrelation, by_chance);
    const double least_square = least * least * problem_.squares[own];
    std::vector<std::pair<double, int>> alike;
    for (const int term : group < 0 ? node_.free : node_.groups[group]) {
      const int column = problem_.first_column(term);
      const double square = products[column] * products[column];
      if (square > least_square * problem_.squares[column] && term != pivot &&
          problem_.width(term) == 1 && node_.group_of(term) == group) {
        alike.emplace_back(-square / problem_.squares[column], term);
      }
    }
    std::ranges::sort(alike);
    Terms near{pivot};
    double shares = descent_.share(pivot);
    for (const int term : alike | std::views::values) {
      shares += descent_.share(term);
      if (shares > (group < 0 ? kSharesOfGroup : kSharesOfPart)) {
        break;
      }
      near.push_back(term);
    }
    worker_.spend((8.0 * node_.free.size()) + (150.0 * alike.size()));
    std::ranges::sort(near);
    return group >= 0 && near == node_.groups[group] ? Terms{pivot} : near;
  }

  const RidgeProblem& problem_;
  Incumbents& incumbents_;
  Worker& worker_;
  RidgeExtensions extensions_;
  RidgeDescent descent_;
  RidgeBound bound_;
  RidgeNode node_;
  double last_relaxation_ = 0;  // its work
  std::vector<RidgeNode> waiting_;
};

}  // namespace

Remainder ridge_search(const RidgeProblem& problem, std::vector<Subproblem> parts, Budget budget,
                       Incumbents& incumbents, Heartbeat& heartbeat) {
  const auto make_solver = [&](Worker& worker) -> Solver {
    return [search = std::make_shared<RidgeSearch>(problem, incumbents, worker)](Subproblem part) {
      search->solve(std::move(part));
    };
  };
  return run_in_parallel(std::move(parts), budget, make_solver, heartbeat);
}

}  // namespace pyfastsub
