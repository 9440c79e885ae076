# Whole programs under the guard: from other languages, and beside other software.
# `ctest -L programs` runs them; scripts/install-deps installs what they need.
include(support/ProgramTests.cmake)

ask_mpis(mpi_root root)
set(reference_mpis ompi4 ompi5 mpich4 mpich5 impi)
set(programs ${PROJECT_BINARY_DIR}/mpi/<MPI>)
set(needs_guard ${CMAKE_CURRENT_SOURCE_DIR}/support/needs-guard)

add_library(program_support STATIC support/buffers.c)
target_include_directories(program_support PUBLIC support)
target_compile_definitions(program_support PUBLIC _GNU_SOURCE)
target_link_libraries(program_support PUBLIC ${CMAKE_DL_LIBS})

add_library(bound_names SHARED support/bound_names.c)
target_link_options(bound_names PRIVATE LINKER:-z,now INTERFACE LINKER:--allow-shlib-undefined)

add_subdirectory(bypass)
add_subdirectory(diagnosis)
add_subdirectory(direct)
add_subdirectory(fix)
add_subdirectory(fortran)
add_subdirectory(guest)
add_subdirectory(habits)
add_subdirectory(julia)
add_subdirectory(large)
add_subdirectory(names)
add_subdirectory(python)
add_subdirectory(start)
add_subdirectory(third_party)
add_subdirectory(vendors)
