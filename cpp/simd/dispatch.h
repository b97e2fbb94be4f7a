// Chooses among the kernel tables that this CPU can run.
#pragma once

#include <string>
#include <vector>

#include "simd/kernels.h"

namespace briskfit::simd {

// From the slowest to the fastest, which is the one in use unless use_isa says otherwise.
std::vector<std::string> available_isas();
void use_isa(const std::string& name);

}  // namespace briskfit::simd
