file(GLOB check_sources CONFIGURE_DEPENDS *.cpp)
add_executable(kernel_checks ${check_sources})
target_link_libraries(kernel_checks PRIVATE briskfit_core)
if(NOT MSVC)
  target_compile_options(kernel_checks PRIVATE -O1)  # Builds sooner, and keeps the oracles scalar.
endif()
add_test(NAME kernel_checks COMMAND kernel_checks)

if(CMAKE_NM AND NOT MSVC)
  get_directory_property(kernel_targets DIRECTORY "${PROJECT_SOURCE_DIR}" BUILDSYSTEM_TARGETS)
  list(FILTER kernel_targets INCLUDE REGEX "^kernels_")
  foreach(target IN LISTS kernel_targets)
    string(REPLACE "kernels_" "" isa ${target})
    add_test(NAME symbols_${isa}
      COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" -DISA=${isa}
              "-DOBJECTS=$<TARGET_OBJECTS:${target}>"
              -P "${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake")
  endforeach()
endif()
