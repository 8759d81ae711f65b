#include "tree/work_pool.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace pyfastsub {

class WorkPool {
 public:
  WorkPool(std::vector<Subproblem> parts, Budget budget,
           const std::function<Solver(Worker&)>& make_solver, Heartbeat& heartbeat)
      : make_solver_(make_solver),
        heartbeat_(heartbeat),
        started_(heartbeat.seconds()),
        budget_(budget),
        workers_(budget.n_threads),
        stack_(std::move(parts)) {
    for (Worker& worker : workers_) {
      worker.pool_ = this;
    }
    workers_.front().is_caller_ = true;
  }

  Remainder run() {
    work(workers_.front());
    for (std::thread& thread : threads_) {
      thread.join();
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    return {std::move(stack_), work_done_};
  }

 private:
  friend class Worker;
  struct Cancelled : std::exception {};

  // A shorter job is over before another thread could help.
  static constexpr double kSecondsAlone = 5e-4;
  static constexpr double kWorkPerPart = 5e4;
  // Threads report their work in lots, so as not to contend for the total.
  static constexpr double kWorkPerReport = 1e6;

  void report_work(Worker& worker) {
    const double total = work_done_ += std::exchange(worker.unreported_work_, 0);
    if (total >= budget_.work) {
      out_of_budget_ = true;
    }
  }

  void work(Worker& worker) {
    try {
      const Solver solve = make_solver_(worker);
      while (std::optional<Subproblem> part = take(worker)) {
        solve(std::move(*part));
        worker.spend(kWorkPerPart);
        report_work(worker);
        finish(worker);
        worker.poll();
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) {
        failure_ = std::current_exception();
      }
      cancelled_ = true;
      changed_.notify_all();
    }
  }

  std::optional<Subproblem> take(Worker& worker) {
    std::unique_lock lock(mutex_);
    // The caller stays to the end, since only it may call the heartbeat.
    while (stack_.empty() || out_of_budget_) {
      if (n_busy_ == 0 || cancelled_) {
        return std::nullopt;
      }
      ++n_idle_;
      update_demand();
      changed_.wait_for(lock, Heartbeat::kInterval / 4);
      --n_idle_;
      lock.unlock();
      worker.poll();
      lock.lock();
    }
    Subproblem part = std::move(stack_.back());
    stack_.pop_back();
    ++n_busy_;
    update_demand();
    worker.share_left_ = part.share;
    return part;
  }

  void finish(Worker& worker) {
    worker.share_left_ = 0;
    const std::scoped_lock lock(mutex_);
    if (--n_busy_ == 0) {
      changed_.notify_all();
    }
  }

  void push(Subproblem part) {
    const std::scoped_lock lock(mutex_);
    stack_.push_back(std::move(part));
    update_demand();
    changed_.notify_one();
  }

  void update_demand() { wants_work_ = n_idle_ > stack_.size(); }

  double share_left() {
    const std::scoped_lock lock(mutex_);
    double share = 0;
    for (const Subproblem& part : stack_) {
      share += part.share;
    }
    for (const Worker& worker : workers_) {
      share += worker.share_left_;
    }
    return share;
  }

  // The calling thread's extra duties.
  void supervise() {
    const double elapsed = heartbeat_.seconds() - started_;
    if (elapsed >= budget_.seconds) {
      out_of_budget_ = true;
    }
    while (elapsed > kSecondsAlone && threads_.size() + 1 < workers_.size()) {
      threads_.emplace_back(&WorkPool::work, this, std::ref(workers_[threads_.size() + 1]));
    }
    if (heartbeat_.due()) {
      heartbeat_.beat(share_left());
    }
  }

  const std::function<Solver(Worker&)>& make_solver_;
  Heartbeat& heartbeat_;
  double started_;
  Budget budget_;
  std::vector<Worker> workers_;
  std::vector<std::thread> threads_;

  std::atomic<double> work_done_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> out_of_budget_ = false;
  std::atomic<bool> wants_work_ = false;

  std::mutex mutex_;  // protects all that follows
  std::condition_variable changed_;
  std::vector<Subproblem> stack_;  // last in, first out, so that it stays as short as the tree
  int n_busy_ = 0;
  int n_idle_ = 0;
  std::exception_ptr failure_;
};

void Worker::poll() {
  if (pool_->cancelled_) {
    throw WorkPool::Cancelled();
  }
  if (unreported_work_ > WorkPool::kWorkPerReport) {
    pool_->report_work(*this);
  }
  if (is_caller_) {
    pool_->supervise();
  }
}

bool Worker::out_of_budget() const { return pool_->out_of_budget_; }

bool Worker::others_idle() const { return pool_->wants_work_; }

void Worker::hand_back(Subproblem part) {
  const double share = part.share;
  pool_->push(std::move(part));
  report_done(share);
}

void Worker::branch(const Rules& rules, Subproblem part, int term, double share_with) {
  Subproblem without = part;
  without.share *= 1 - share_with;
  part.share *= share_with;
  rules.put_out(without.choices, term);
  hand_back(std::move(without));
  rules.put_in(part.choices, term);
  hand_back(std::move(part));
}

Remainder run_in_parallel(std::vector<Subproblem> parts, Budget budget,
                          const std::function<Solver(Worker&)>& make_solver, Heartbeat& heartbeat) {
  return WorkPool(std::move(parts), budget, make_solver, heartbeat).run();
}

}  // namespace pyfastsub
