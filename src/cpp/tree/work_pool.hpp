// Runs sub-problems on several threads, all started and joined within one call.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "base/heartbeat.hpp"
#include "tree/subproblem.hpp"

namespace pyfastsub {

class WorkPool;

// One thread's link to the pool.
class alignas(64) Worker {
 public:
  // Call this often. It throws once the job is cancelled.
  void poll();
  // Counts work against the budget. The unit is what the Gray-code kernel takes to score a subset.
  // What is counted must not depend on the clock.
  void spend(double work) { unreported_work_ += work; }
  // Whether to hand all unfinished work back, or some of it.
  bool out_of_budget() const;
  bool others_idle() const;

  void hand_back(Subproblem part);
  // Hands back `part` with and without the term. The first is taken up first.
  void branch(const Rules& rules, Subproblem part, int term, double share_with = 0.5);
  void report_done(double share) { share_left_.store(share_left_ - share, kRelaxed); }

 private:
  friend class WorkPool;
  static constexpr std::memory_order kRelaxed = std::memory_order_relaxed;

  WorkPool* pool_ = nullptr;
  bool is_caller_ = false;
  double unreported_work_ = 0;
  std::atomic<double> share_left_ = 0;  // of the sub-problem in hand
};

struct Budget {
  int n_threads;
  double seconds;
  double work = kInfinity;
};

struct Remainder {
  std::vector<Subproblem> parts;  // that the budget did not reach
  double work_done = 0;
};

// Solves a sub-problem, or part of it while handing back the rest.
using Solver = std::function<void(Subproblem)>;

// Works until `parts` are solved or the budget is spent. Some progress is made however small that
// is. Each thread makes one solver for itself. On one thread, a budget of work alone always ends at
// the same place.
Remainder run_in_parallel(std::vector<Subproblem> parts, Budget budget,
                          const std::function<Solver(Worker&)>& make_solver, Heartbeat& heartbeat);

}  // namespace pyfastsub
