// Visits every coefficient of every allowed model.
//
// A coefficient's direction is its column less the part in the span of the model's other columns.
// So the walk is over bases, the sets of terms that make a model with one more, and it keeps the
// columns outside each base orthogonal to it. Terms join a base in order. A base may lack one term
// that the rules demand, which then is the only one to complete it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "posi/directions.hpp"
#include "posi/posi.hpp"
#include "simd/target.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

class Walk {
 public:
  Walk(const PosiProblem& problem, Worker& worker)
      : problem_(problem),
        rules_(problem.rules),
        worker_(worker),
        directions_(problem.draws, problem.dimension, worker),
        status_(rules_.n_terms()),
        bases_(rules_.n_terms() + 1) {
    Base& empty = bases_.front();
    for (int place = 0; place < rules_.n_terms(); ++place) {
      const int term = problem.order[place];
      const int begin = directions_.top();
      for (const int column : problem.columns[term]) {
        const std::size_t dimension = problem.dimension;
        directions_.push(problem.vectors.subspan(column * dimension, dimension));
      }
      empty.outside.push_back({term, {begin, directions_.top()}});
      status_[term] = {place, rules_.is_included(term) ? 1 : 0};
      empty.n_lacking += status_[term].n_demands;
    }
    empty.top = directions_.top();
  }

  // Visits the base of the terms that are in, and those that it leads to. Returns its updates.
  std::int64_t solve(const Subproblem& part) {
    Terms terms = terms_in(part.choices);
    std::ranges::sort(terms, {}, [&](int term) { return status_[term].place; });
    // What the last part left is used again. Only the final step is work that every run does.
    int shared = 0;
    while (shared < depth_ && shared + 1 < terms.size() &&
           bases_[shared + 1].last == terms[shared]) {
      ++shared;
    }
    while (depth_ > shared) {
      leave();
    }
    std::int64_t before = directions_.n_updates();
    for (const int term : std::span(terms).subspan(shared)) {
      const std::vector<Member>& outside = bases_[depth_].outside;
      before = directions_.n_updates();
      if (!enter(std::ranges::find(outside, term, &Member::term) - outside.begin())) {
        return 0;
      }
    }
    visit();
    return directions_.n_updates() - before;
  }

  std::span<const float> largest() { return directions_.largest(); }

 private:
  struct Member {
    int term;
    Range columns;  // those that add to the base
  };

  struct Base {
    int last = -1;  // the term that joined last
    int size = 0;
    int n_lacking = 0;            // of the terms that it needs, and the included ones
    std::vector<Member> outside;  // the terms that may yet complete or join it, in order
    int first_later = 0;          // of those, the first that may join
    int top = 0;
  };

  struct Status {
    bool is_lacking() const { return n_demands > 0 && !is_in; }

    int place = 0;
    int n_demands = 0;
    int n_conflicts = 0;
    bool is_in = false;
  };

  void visit() {
    const Base& base = bases_[depth_];
    for (const Member& member : base.outside) {
      if (completes(base, member)) {
        count_each(member.columns);
      }
    }
    for (int index = base.first_later; index < base.outside.size(); ++index) {
      if (is_a_part(base, index)) {
        hand_back(base.outside[index].term);
      } else if (enter(index)) {
        visit();
        leave();
      }
    }
  }

  bool completes(const Base& base, const Member& member) {
    const int term = member.term;
    if (!problem_.is_target[term] || base.n_lacking > (status_[term].is_lacking() ? 1 : 0) ||
        !std::ranges::all_of(rules_.needs(term), [&](int other) { return status_[other].is_in; })) {
      return false;
    }
    const auto fits = [&](int rank) {
      return problem_.min_size <= base.size + rank && base.size + rank <= problem_.max_size;
    };
    const int width = member.columns.size();
    if (width == 0 || width == problem_.fewest[term] || (fits(1) && fits(width))) {
      return width > 0 && fits(width);
    }
    const int rank = directions_.basis_of(member.columns).size();
    directions_.pop_to(base.top);
    return fits(rank);
  }

  // Counts each of these beside the others, by taking each half out of the other.
  void count_each(Range columns) {
    if (columns.size() == 1) {
      directions_.count(columns.begin);
    } else if (columns.size() > 1) {
      const int top = directions_.top();
      const Range front{columns.begin, columns.begin + (columns.size() / 2)};
      const Range back{front.end, columns.end};
      for (const auto& [kept, taken] : {std::pair(front, back), std::pair(back, front)}) {
        count_each(directions_.push_residuals(kept, directions_.basis_of(taken)));
        directions_.pop_to(top);
      }
    }
  }

  // Lets this term outside join the base, unless that leads to no coefficient.
  bool enter(int index) {
    const Base& base = bases_[depth_];
    const auto [term, columns] = base.outside[index];
    const bool is_idle = columns.size() == 0 && !rules_.is_included(term) && !rules_.is_tied(term);
    if (is_idle || base.size + least_rank(base.outside[index]) >= problem_.max_size) {
      return false;
    }
    Base& next = bases_[++depth_];
    next.last = term;
    next.n_lacking = base.n_lacking + mark(term, 1);
    next.size = base.size + least_rank(base.outside[index]);
    if (list_outside(base, next)) {
      const Range basis = directions_.basis_of(columns);
      next.size = base.size + basis.size();
      if (next.size < problem_.max_size) {
        for (Member& member : next.outside) {
          member.columns = directions_.push_residuals(member.columns, basis);
        }
        next.top = directions_.top();
        return true;
      }
    }
    leave();
    return false;
  }

  void leave() {
    mark(bases_[depth_].last, -1);
    directions_.pop_to(bases_[--depth_].top);
  }

  // Notes that the term joins, or with a step of -1 leaves. Returns how many more then lack.
  int mark(int term, int step) {
    int change = status_[term].is_lacking() ? -1 : 0;
    status_[term].is_in = step > 0;
    for (const int other : rules_.needs(term)) {
      change += status_[other].n_demands == 0 && !status_[other].is_in ? 1 : 0;
      status_[other].n_demands += step;
    }
    for (const int other : rules_.conflicts(term)) {
      status_[other].n_conflicts += step;
    }
    return change;
  }

  // Lists the terms that can still be in a model with `next`. False if there is no such model.
  bool list_outside(const Base& base, Base& next) const {
    const int place = status_[next.last].place;
    const auto is_passed = [&](int term) {
      return status_[term].place < place && !status_[term].is_in;
    };
    int owed = -1;  // a lacking term that can no longer join
    for (int index = 0; next.n_lacking > 0 && base.outside[index].term != next.last; ++index) {
      owed = status_[base.outside[index].term].is_lacking() ? base.outside[index].term : owed;
    }
    const auto bars = [&](int needed) { return is_passed(needed) && needed != owed; };
    next.outside.clear();
    next.first_later = 0;
    int n_lacking = 0;
    int later_width = 0;
    int widest_passed = 0;
    bool has_target = false;
    for (const Member& member : base.outside) {
      const int term = member.term;
      const bool passed = is_passed(term);
      if (status_[term].is_in || status_[term].n_conflicts > 0 ||
          next.size + least_rank(member) > problem_.max_size ||
          (passed && (!problem_.is_target[term] || (owed >= 0 && term != owed))) ||
          std::ranges::count_if(rules_.needs(term), bars) > (passed || owed >= 0 ? 0 : 1)) {
        continue;
      }
      next.outside.push_back(member);
      next.first_later += passed ? 1 : 0;
      n_lacking += status_[term].is_lacking() ? 1 : 0;
      has_target |= problem_.is_target[term];
      later_width += passed ? 0 : member.columns.size();
      widest_passed = std::max(widest_passed, passed ? member.columns.size() : 0);
    }
    const int most = base.size + static_cast<int>(problem_.columns[next.last].size()) +
                     later_width + widest_passed;
    return has_target && n_lacking == next.n_lacking && most >= problem_.min_size;
  }

  int least_rank(const Member& member) const {
    return std::max(problem_.fewest[member.term], std::min(member.columns.size(), 1));
  }

  // Whether the bases that follow from this term are many enough to be offered to other threads.
  bool is_a_part(const Base& base, int index) const {
    constexpr double kWorkOfPart = 1e7;
    const int n_later = static_cast<int>(base.outside.size()) - index - 1;
    const int room = problem_.max_size - base.size - least_rank(base.outside[index]) - 1;
    double work = room < 0 ? 0 : base.outside.size() * (problem_.dimension + 64.0);
    for (int n_joined = 0; n_joined < std::min(room, n_later / 2) && work < kWorkOfPart;
         ++n_joined) {
      work *= (n_later - n_joined) / (n_joined + 1.0);
    }
    return work >= kWorkOfPart;
  }

  void hand_back(int term) {
    Terms terms{term};
    for (int depth = 1; depth <= depth_; ++depth) {
      terms.push_back(bases_[depth].last);
    }
    worker_.hand_back({rules_.only(terms), {}, 0});
  }

  const PosiProblem& problem_;
  const Rules& rules_;
  Worker& worker_;
  Directions directions_;
  std::vector<Status> status_;  // per term
  std::vector<Base> bases_;     // from the empty one to the one in hand
  int depth_ = 0;
};

inline double walk_models(const PosiProblem& problem, Budget budget, std::span<float> largest,
                          Heartbeat& heartbeat) {
  std::mutex mutex;  // protects `largest`
  std::atomic<std::int64_t> n_updates = 0;
  const auto make_solver = [&](Worker& worker) -> Solver {
    return [&, walk = std::make_shared<Walk>(problem, worker)](const Subproblem& part) {
      if (n_updates <= budget.work) {
        n_updates += walk->solve(part);
        const std::span<const float> found = walk->largest();
        const std::scoped_lock lock(mutex);
        std::ranges::transform(largest, found, largest.begin(), std::ranges::max);
      }
    };
  };
  Heartbeat reporting(
      [&](double /*share_left*/) { heartbeat.beat(1 - (n_updates / budget.work)); });
  run_in_parallel({{problem.rules.only({}), {}}}, {budget.n_threads, kInfinity}, make_solver,
                  reporting);
  return n_updates <= budget.work ? n_updates.load() : kInfinity;
}

PYFASTSUB_END_KERNELS
