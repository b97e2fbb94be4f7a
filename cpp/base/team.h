// The threads that one call may use, drawn from a pool that the whole process shares.
//
// Tasks are handed out as threads fall free, so a result must not depend on which thread ran
// what. A nested call, or one that finds the pool busy, runs on its own thread alone.
#pragma once

#include <algorithm>
#include <vector>

#include "base/buffer.h"
#include "base/monitor.h"

namespace briskfit {

class Team {
 public:
  Team(int threads, Monitor& monitor) : threads_(std::max(threads, 1)), monitor_(&monitor) {}

  size_t size() const { return threads_; }
  Monitor& monitor() const { return *monitor_; }
  void poll() const { monitor_->poll(); }
  Team alone() const { return {1, *monitor_}; }

  // Calls task(index, slot) for every index below count. No two running tasks share a slot, and
  // slots are below size(), so a slot can select scratch space.
  template <class Task>
  void run(size_t count, Task task) const {
    run_erased(count, &task, [](void* erased, size_t index, size_t slot) {
      (*static_cast<Task*>(erased))(index, slot);
    });
  }

  // Calls task(begin, end, slot) on consecutive ranges of `chunk` items.
  template <class Task>
  void for_chunks(size_t count, size_t chunk, Task task) const {
    run(ceil_div(count, chunk), [&](size_t index, size_t slot) {
      task(index * chunk, std::min(count, (index + 1) * chunk), slot);
    });
  }

  // The values of task(begin, end, slot), in order: merging them ignores the thread count.
  template <class Task>
  auto map_chunks(size_t count, size_t chunk, Task task) const {
    std::vector<decltype(task(count, count, count))> results(ceil_div(count, chunk));
    for_chunks(count, chunk, [&](size_t begin, size_t end, size_t slot) {
      results[begin / chunk] = task(begin, end, slot);
    });
    return results;
  }

  template <class Task>
  double sum_chunks(size_t count, size_t chunk, Task task) const {
    double total = 0;
    for (double part : map_chunks(count, chunk, task)) total += part;
    return total;
  }

 private:
  void run_erased(size_t count, void* task, void (*call)(void*, size_t, size_t)) const;

  size_t threads_;
  Monitor* monitor_;
};

// Scratch space for each slot of a Team, on cache lines of its own.
template <class T>
class PerThread {
 public:
  explicit PerThread(const Team& team) : slots_(team.size()) {}
  T& operator[](size_t slot) { return slots_[slot].value; }

 private:
  struct alignas(128) Slot {
    T value{};
  };
  std::vector<Slot> slots_;
};

// How many items make a task worth handing to another thread, at `work` simple steps an item.
constexpr size_t chunk_for(size_t work, size_t multiple = 1) {
  constexpr size_t kStepsPerTask = size_t{1} << 16;
  return round_up(ceil_div(kStepsPerTask, work + 1), multiple);
}

}  // namespace briskfit
