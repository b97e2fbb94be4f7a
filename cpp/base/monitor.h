// The link from running work back to its caller: interrupts in, progress out.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>

namespace briskfit {

class Monitor {
 public:
  // Stops the work by throwing. Called only on the thread that made the Monitor.
  using Callback = std::function<void(std::int64_t steps, double figure)>;
  // Unwinds the other threads once the work has been stopped.
  struct Cancelled {};

  explicit Monitor(Callback callback = {}) : callback_(std::move(callback)) {}

  // Any thread may call this, and long loops do so every few milliseconds.
  void poll() {
    if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled{};
    if (!callback_ || std::this_thread::get_id() != owner_) return;
    if (Clock::now() < next_call_) return;
    callback_(steps_.load(std::memory_order_relaxed), figure_.load(std::memory_order_relaxed));
    next_call_ = Clock::now() + kInterval;
  }

  // Counts finished steps, and notes the figure that a progress bar shows beside them.
  void advance(std::int64_t steps, double figure) {
    steps_.fetch_add(steps, std::memory_order_relaxed);
    figure_.store(figure, std::memory_order_relaxed);
    poll();
  }

  void cancel() { cancelled_.store(true); }
  std::int64_t steps() const { return steps_.load(); }
  double figure() const { return figure_.load(); }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{40};

  Callback callback_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point next_call_ = Clock::now() + kInterval;
  std::atomic<bool> cancelled_{false};
  std::atomic<std::int64_t> steps_{0};
  std::atomic<double> figure_{0};
};

}  // namespace briskfit
