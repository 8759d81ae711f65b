// How long computations keep in touch with their caller.
#pragma once

#include <chrono>
#include <functional>
#include <utility>

namespace pyfastsub {

class Heartbeat {
 public:
  // Receives the share of the work that is left. It throws to cancel the computation.
  using Listener = std::function<void(double)>;

  static constexpr std::chrono::duration<double> kInterval{0.04};

  explicit Heartbeat(Listener listener) : listener_(std::move(listener)) {}

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  bool due() const { return seconds() >= next_; }

  // Call this often, and only on the thread that made the heartbeat.
  void beat(double share_left = 1) {
    if (due()) {
      listener_(share_left);
      next_ = seconds() + kInterval.count();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  Listener listener_;
  Clock::time_point start_ = Clock::now();
  double next_ = kInterval.count();
};

}  // namespace pyfastsub
