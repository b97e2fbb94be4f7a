#include "base/team.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace briskfit {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a sleeping thread takes longer than many of our tasks, so waits start as a spin.
constexpr std::chrono::microseconds kSpinTime{300};
constexpr std::chrono::microseconds kNap{100};

template <class Done>
bool spin_until(Done done) {
  const auto deadline = Clock::now() + kSpinTime;
  for (int round = 1; !done(); ++round) {
    if (round % 256 != 0) continue;
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

struct Job {
  size_t count, slots;
  void* task;
  void (*call)(void*, size_t, size_t);
  Monitor& monitor;
  std::atomic<size_t> next_index{0}, next_slot{1};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  template <class Step>
  void guarded(Step step) noexcept {
    try {
      step();
    } catch (...) {
      // Keep the first error: the later ones are the other threads being cancelled.
      if (!failed.exchange(true)) error = std::current_exception();
      monitor.cancel();
    }
  }

  void work(size_t slot) noexcept {
    guarded([&] {
      for (size_t index; (index = next_index++) < count;) {
        monitor.poll();
        call(task, index, slot);
      }
    });
  }
};

class Pool {
 public:
  bool try_run(Job& job) {
    if (busy_.exchange(true)) return false;
    job.guarded([&] { grow(job.slots - 1); });
    job_ = &job;
    ++epoch_;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      for (size_t slot = 1; slot < job.slots; ++slot) wake_.notify_one();
    }
    job.work(0);
    // A worker that arrives from now on finds no job, so a slow wake-up delays nobody.
    job_ = nullptr;
    if (!spin_until([&] { return inside_ == 0; })) {
      while (inside_ != 0) {
        std::this_thread::sleep_for(kNap);
        job.guarded([&] { job.monitor.poll(); });
      }
    }
    busy_ = false;
    return true;
  }

 private:
  void grow(size_t workers) {
    try {
      for (; workers_ < workers; ++workers_) {
        std::thread([this, seen = epoch_.load()] { serve(seen); }).detach();
      }
    } catch (const std::system_error&) {
      // The system has no more threads to give. Fewer threads reach the same result.
    }
  }

  void serve(std::uint64_t seen) {
    for (;;) {
      const auto has_news = [&] { return epoch_ != seen; };
      if (!spin_until(has_news)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, has_news);
        --sleepers_;
      }
      seen = epoch_;
      ++inside_;
      if (Job* job = job_) {
        if (const size_t slot = job->next_slot++; slot < job->slots) job->work(slot);
      }
      --inside_;
    }
  }

  std::atomic<bool> busy_{false};
  std::atomic<Job*> job_{nullptr};
  std::atomic<std::uint64_t> epoch_{0};
  std::atomic<int> inside_{0}, sleepers_{0};
  size_t workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

// Never destroyed: its detached workers outlive every static destructor.
Pool* pool = new Pool;

#ifndef _WIN32
// A forked child has none of the workers, and may have inherited the mutex locked.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif

}  // namespace

void Team::run_erased(size_t count, void* task, void (*call)(void*, size_t, size_t)) const {
  if (count > 1 && threads_ > 1) {
    Job job{count, std::min(count, threads_), task, call, *monitor_};
    if (pool->try_run(job)) {
      if (job.error) std::rethrow_exception(job.error);
      return;
    }
  }
  for (size_t index = 0; index < count; ++index) {
    if (index > 0) monitor_->poll();
    call(task, index, 0);
  }
}

}  // namespace briskfit
