// Runs sub-problems on several threads, all started and joined within one call.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "base/heartbeat.hpp"
#include "search/subproblem.hpp"

namespace pyfastsub {

class WorkPool;

// One thread's link to the pool.
class alignas(64) Worker {
 public:
  // Call this often. It throws once the job is cancelled.
  void poll();
  // Whether to hand all unfinished work back, or some of it.
  bool out_of_time() const;
  bool others_idle() const;

  void hand_back(Subproblem part);
  // Hands back `part` with and without the term. The first is taken up first.
  void branch(const Problem& problem, Subproblem part, int term, double share_with = 0.5);
  void report_done(double share) { share_left_.store(share_left_ - share, kRelaxed); }

 private:
  friend class WorkPool;
  static constexpr std::memory_order kRelaxed = std::memory_order_relaxed;

  WorkPool* pool_ = nullptr;
  bool is_caller_ = false;
  std::atomic<double> share_left_ = 0;  // of the sub-problem in hand
};

struct Budget {
  int n_threads;
  double seconds;
};

// Solves a sub-problem, or part of it while handing back the rest.
using Solver = std::function<void(Subproblem)>;

// Works until `parts` are solved or the time is up, and returns what is left. Some progress is made
// however little time there is. Each thread makes one solver for itself.
std::vector<Subproblem> run_in_parallel(std::vector<Subproblem> parts, Budget budget,
                                        const std::function<Solver(Worker&)>& make_solver,
                                        Heartbeat& heartbeat);

}  // namespace pyfastsub
