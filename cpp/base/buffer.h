// Working memory: aligned for vector loads, and not zeroed unless a value is given.
#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace briskfit {

using std::size_t;

void* allocate_aligned(size_t bytes);
void free_aligned(void* memory) noexcept;

template <class T>
struct BufferAllocator {
  using value_type = T;
  BufferAllocator() = default;
  template <class U>
  BufferAllocator(const BufferAllocator<U>&) {}
  T* allocate(size_t count) { return static_cast<T*>(allocate_aligned(count * sizeof(T))); }
  void deallocate(T* memory, size_t) { free_aligned(memory); }
  // Leaving new elements untouched lets the threads that fill them share the page faults.
  template <class U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
  bool operator==(const BufferAllocator&) const = default;
};

template <class T>
using Buffer = std::vector<T, BufferAllocator<T>>;

constexpr size_t ceil_div(size_t value, size_t step) { return (value + step - 1) / step; }
constexpr size_t round_up(size_t value, size_t step) { return ceil_div(value, step) * step; }

inline void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#endif
}

// Scratch space that is reused: grows when it must, and then forgets its contents.
template <class T>
T* room_for(Buffer<T>& buffer, size_t count) {
  if (buffer.size() < count) buffer = Buffer<T>(count);
  return buffer.data();
}

}  // namespace briskfit
