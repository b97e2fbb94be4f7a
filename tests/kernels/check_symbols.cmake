# Checks that each object compiled for an instruction set exports its table and nothing else.
# The linker keeps one copy of an inline function, so a copy from an AVX-512 object could replace
# the baseline one and crash older CPUs. Only optimised builds pass: others do not inline xsimd.
#
#     cmake -DNM=nm -DISA=avx2 "-DOBJECTS=row_kernels.cpp.o;..." -P check_symbols.cmake
cmake_minimum_required(VERSION 3.20...4.0)

if(NOT OBJECTS)
  message(FATAL_ERROR "No objects to check. Set OBJECTS to a list of them.")
endif()

foreach(object IN LISTS OBJECTS)
  execute_process(COMMAND "${NM}" --defined-only --extern-only --demangle "${object}"
                  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE ".*/([a-z0-9_]+)_kernels\\.[^/]*$" "\\1" table "/${object}")
  set(table_line "[0-9a-f]+ [DRS] briskfit::simd::${ISA}::${table}\n")
  if(NOT listing MATCHES "${table_line}")
    message(SEND_ERROR "${object} does not export briskfit::simd::${ISA}::${table}.")
  endif()
  string(REGEX REPLACE "${table_line}" "" others "${listing}")
  # The compiler's pointer to the exception handler is data, and the same in every object.
  string(REGEX REPLACE "[0-9a-f]+ V DW\\.ref\\.__gxx_personality_v0\n" "" others "${others}")
  if(NOT others STREQUAL "")
    message(SEND_ERROR
      "${object} exports more than its table. Inline these or give them internal linkage:\n"
      "${others}")
  endif()
endforeach()
