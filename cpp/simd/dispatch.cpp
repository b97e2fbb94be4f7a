#include "simd/dispatch.h"

#include <atomic>
#include <stdexcept>

#include "simd/xsimd.h"

#define BRISKFIT_DECLARE_KERNELS(isa)  \
  namespace isa {                      \
  extern const RowKernels row;         \
  extern const SketchKernels sketch;   \
  extern const GramKernels gram;       \
  extern const BoxKernels box;         \
  extern const GroupKernels group;     \
  extern const SmoKernels smo;         \
  extern const LayerKernels layer;     \
  extern const SplitKernels split;     \
  extern const GeneticKernels genetic; \
  }
#define BRISKFIT_TABLE(name, isa)                                                           \
  Kernels {                                                                                 \
    #name, isa::row, name::sketch, isa::gram, isa::box, isa::group, isa::smo, isa::genetic, \
        isa::layer, isa::split                                                              \
  }

namespace briskfit::simd {

#if XSIMD_WITH_NEON64
BRISKFIT_DECLARE_KERNELS(neon)
#else
BRISKFIT_DECLARE_KERNELS(baseline)
BRISKFIT_DECLARE_KERNELS(avx2)
BRISKFIT_DECLARE_KERNELS(avx512)
namespace avx512vnni {
extern const SketchKernels sketch;
}
#endif

namespace {

std::vector<Kernels> runnable_tables() {
#if XSIMD_WITH_NEON64
  return {BRISKFIT_TABLE(neon, neon)};
#else
  const auto cpu = xsimd::available_architectures();
  std::vector<Kernels> tables{BRISKFIT_TABLE(baseline, baseline)};
  if (!cpu.fma3_avx2) return tables;
  tables.push_back(BRISKFIT_TABLE(avx2, avx2));
  if (!(cpu.avx512bw && cpu.avx512dq && cpu.avx512cd)) return tables;
  tables.push_back(BRISKFIT_TABLE(avx512, avx512));
  if (cpu.avx512vnni_bw) tables.push_back(BRISKFIT_TABLE(avx512vnni, avx512));
  return tables;
#endif
}

const std::vector<Kernels> tables = runnable_tables();
std::atomic<const Kernels*> active{&tables.back()};

}  // namespace

const Kernels& kernels() { return *active.load(std::memory_order_relaxed); }

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Kernels& table : tables) names.emplace_back(table.name);
  return names;
}

void use_isa(const std::string& name) {
  std::string choices;
  for (const Kernels& table : tables) {
    if (name == table.name) return active.store(&table);
    choices += (choices.empty() ? "" : ", ") + std::string(table.name);
  }
  throw std::invalid_argument("This CPU has no instruction set '" + name +
                              "'. Set BRISKFIT_ISA to one of: " + choices + ".");
}

}  // namespace briskfit::simd
