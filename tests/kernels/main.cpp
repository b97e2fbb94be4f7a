// Checks every kernel table against scalar code, on each instruction set that this CPU has.
// It needs no Python, so it also runs under qemu and the sanitizers.
#include <cstdio>

#include "check.h"
#include "simd/dispatch.h"

namespace briskfit::checks {
namespace {
size_t passed = 0, failed = 0;
}

Case::Case(const char* kernel, std::initializer_list<Setting> settings)
    : kernel_(kernel), settings_(settings) {}

Case::~Case() { ++(failed_ ? failed : passed); }

void Case::expect(const char* what, bool holds) {
  if (holds || failed_) return;
  failed_ = true;
  std::printf("FAILED %s %s", kernels().name, kernel_);
  for (const Setting& setting : settings_) std::printf(" %s=%g", setting.name, setting.value);
  std::printf(": %s\n", what);
  std::fflush(stdout);
}

void Case::between(const char* what, double got, double low, double high) {
  if (low <= got && got <= high) return;
  char message[200];
  std::snprintf(message, sizeof message, "%s is %.17g, not in [%.17g, %.17g]", what, got, low,
                high);
  expect(message, false);
}

}  // namespace briskfit::checks

int main() {
  using namespace briskfit::checks;
  for (const std::string& isa : available_isas()) {
    std::printf("Checking %s\n", isa.c_str());
    std::fflush(stdout);  // A crash should still show which instruction set it came from.
    use_isa(isa);
    check_row_kernels();
    check_sketch_kernels();
    check_gram_kernels();
    check_box_kernels();
    check_group_kernels();
    check_smo_kernels();
    check_genetic_kernels();
    check_layer_kernels();
    check_split_kernels();
  }
  std::printf("%zu passed, %zu failed\n", passed, failed);
  return failed == 0 ? 0 : 1;
}
