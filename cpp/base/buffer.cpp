#include "base/buffer.h"

#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace briskfit {
namespace {
constexpr std::align_val_t kCacheLine{64};
}

void* allocate_aligned(size_t bytes) {
  void* memory = ::operator new(bytes, kCacheLine);
#ifdef __linux__
  // Faulting in small pages can cost more than the pass that fills them.
  constexpr size_t kPage = 4096, kHugePage = size_t{2} << 20;
  if (bytes >= 2 * kHugePage) {
    const size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % kPage;
    madvise(static_cast<char*>(memory) + skip, bytes - skip, MADV_HUGEPAGE);
  }
#endif
  return memory;
}

void free_aligned(void* memory) noexcept { ::operator delete(memory, kCacheLine); }

}  // namespace briskfit
