cmake_minimum_required(VERSION 3.20...4.0)
project(briskfit LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

option(BRISKFIT_EXTENSION "Build the Python extension; if OFF, set BRISKFIT_XSIMD_INCLUDE" ON)
option(BRISKFIT_KERNEL_CHECKS "Build the checks in tests/kernels" OFF)
set(BRISKFIT_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

find_package(Threads REQUIRED)
if(BRISKFIT_EXTENSION)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE pythran_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
set(BRISKFIT_XSIMD_INCLUDE "${pythran_dir}" CACHE PATH "The folder that holds xsimd/xsimd.hpp")

include_directories(cpp)
include_directories(SYSTEM "${BRISKFIT_XSIMD_INCLUDE}")
if(MSVC)
  add_compile_options(/W3 /fp:precise /bigobj)
  add_compile_definitions(NOMINMAX)
else()
  # Without contraction, a sum in column order has the same bits on every instruction set.
  add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)
endif()

if(BRISKFIT_SANITIZE)
  # Tracking the scope of each vector in an unrolled tile would make the build many times longer.
  add_compile_options(-O1 -g1 -fsanitize=${BRISKFIT_SANITIZE} -fno-sanitize-recover=all
                      -fno-sanitize-address-use-after-scope -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${BRISKFIT_SANITIZE})
endif()

file(GLOB kernel_sources CONFIGURE_DEPENDS cpp/simd/*_kernels.cpp)
file(GLOB core_sources CONFIGURE_DEPENDS cpp/*/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(REMOVE_ITEM core_sources ${kernel_sources} ${binding_sources})

add_library(briskfit_core STATIC ${core_sources})
target_link_libraries(briskfit_core PUBLIC Threads::Threads)

function(add_kernels isa sources gnu_flags msvc_flags)
  add_library(kernels_${isa} OBJECT ${sources})
  target_compile_definitions(kernels_${isa} PRIVATE BRISKFIT_ISA=${isa})
  target_compile_options(kernels_${isa} PRIVATE "$<IF:$<BOOL:${MSVC}>,${msvc_flags},${gnu_flags}>")
  target_sources(briskfit_core PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  add_kernels(baseline "${kernel_sources}" "" "")
  add_kernels(avx2 "${kernel_sources}" "-march=x86-64-v3" "/arch:AVX2")
  add_kernels(avx512 "${kernel_sources}" "-march=x86-64-v4" "/arch:AVX512")
  add_kernels(avx512vnni cpp/simd/sketch_kernels.cpp "-march=x86-64-v4;-mavx512vnni" "/arch:AVX512")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  add_kernels(neon "${kernel_sources}" "" "")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # xsimd picks NEON intrinsics through function pointers. While it marks them always_inline,
    # GCC leaves a real call for each instruction, so this replaces its xsimd_inline.hpp.
    target_compile_options(kernels_neon PRIVATE
      -DXSIMD_INLINE_HPP "-DXSIMD_INLINE=inline __attribute__((flatten))")
  endif()
else()
  message(FATAL_ERROR "briskfit builds for x86-64 and aarch64, not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()

if(BRISKFIT_KERNEL_CHECKS)
  enable_testing()
  add_subdirectory(tests/kernels)
endif()

if(NOT BRISKFIT_EXTENSION)
  return()
endif()

# NO_EXTRAS turns off link-time optimisation, which could move AVX code into baseline callers.
pybind11_add_module(_briskfit NO_EXTRAS ${binding_sources})
target_link_libraries(_briskfit PRIVATE briskfit_core)
target_compile_definitions(_briskfit PRIVATE
  BRISKFIT_VERSION="${SKBUILD_PROJECT_VERSION}"
  BRISKFIT_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
target_precompile_headers(_briskfit PRIVATE
  <pybind11/pybind11.h> <pybind11/numpy.h> <pybind11/stl.h>)
if(NOT MSVC AND NOT BRISKFIT_SANITIZE)
  # There is no arithmetic here. At -O1, a buffer's empty loop over its elements would remain.
  target_compile_options(_briskfit PRIVATE -O2)
endif()
install(TARGETS _briskfit DESTINATION briskfit)
