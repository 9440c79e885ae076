cmake_minimum_required(VERSION 3.22)
project(mpimedic VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Makes correct MPI jobs run on broken setups, or says why not")

option(MPIMEDIC_TESTS "Build the tests and the benchmark, for every MPI that scripts/mpis finds" OFF)
option(MPIMEDIC_WERROR "Treat warnings as errors" OFF)
set(MPIMEDIC_SANITIZE "" CACHE STRING "Value for -fsanitize=; such a build holds only the tests that need no MPI")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# A static library need not wait for those that it links.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)

add_compile_options(-Wall -Wextra $<$<BOOL:${MPIMEDIC_WERROR}>:-Werror>)
if(MPIMEDIC_SANITIZE)
  add_compile_options(-fsanitize=${MPIMEDIC_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${MPIMEDIC_SANITIZE})
endif()

find_package(Threads REQUIRED)
# Before glibc 2.34, shm_open is not in the C library.
link_libraries(rt)
include(cmake/CompileAsOne.cmake)
include_directories(src)
# Without it, fmt 12.2's fmt/core.h lacks fmt::format.
add_compile_definitions(FMT_DEPRECATED_HEAVY_CORE)

add_subdirectory(src)
add_subdirectory(share)
add_subdirectory(tests/sim)
add_subdirectory(packaging)

if(MPIMEDIC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
