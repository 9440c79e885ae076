# Builds programs and registers tests for every MPI that scripts/mpis finds.
#
#   MPIMEDIC_MPIS                                     their names
#   MPIMEDIC_MVAPICH                                  `mvapich` if that is tested too, and else empty. It is not among
#                                                     MPIMEDIC_MPIS, since it gets only the tests that name it
#   add_mpi_program(NAME [ON_MVAPICH] SOURCES ... [LIBRARIES ...])
#                                                     build/mpi/MPI/NAME, as target NAME.MPI, for each of them
#   add_mpi_test(NAME MPI COMMAND ...)                the test MPI.NAME, run by `scripts/mpis with MPI`
#   thin_out_in_ci(NAME...)                           leaves these to the full tests, but on one MPI of each family
#   only_on_one_mpi_in_ci(NAME...)                    the same, but on MPICH 4 alone, which starts soonest
#   run_last(NAME...)                                 scripts/test runs these once its background work is done

set(MPIMEDIC_MPIS_SCRIPT ${PROJECT_SOURCE_DIR}/scripts/mpis)

function(ask_mpis result)
  execute_process(COMMAND ${MPIMEDIC_MPIS_SCRIPT} ${ARGN} OUTPUT_VARIABLE lines
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" lines "${lines}")
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()

ask_mpis(MPIMEDIC_MPIS list)
option(MPIMEDIC_TEST_MVAPICH "Also build and register the tests on MVAPICH, as `scripts/test --full` does" OFF)
set(MPIMEDIC_MVAPICH "")
if(MPIMEDIC_TEST_MVAPICH)
  ask_mpis(MPIMEDIC_MVAPICH list full)
  list(FILTER MPIMEDIC_MVAPICH INCLUDE REGEX ^mvapich$)
endif()
message(STATUS "MPI libraries to test: ${MPIMEDIC_MPIS} ${MPIMEDIC_MVAPICH}")

foreach(mpi IN LISTS MPIMEDIC_MPIS MPIMEDIC_MVAPICH)
  ask_mpis(MPIMEDIC_HEADERS_OF_${mpi} headers-of ${mpi})
  ask_mpis(include_dirs include-dirs ${mpi})
  ask_mpis(definitions definitions ${mpi})
  ask_mpis(link_flags link-flags ${mpi})
  add_library(mpi::${mpi} INTERFACE IMPORTED GLOBAL)
  target_include_directories(mpi::${mpi} INTERFACE ${include_dirs})
  target_compile_definitions(mpi::${mpi} INTERFACE ${definitions})
  target_link_libraries(mpi::${mpi} INTERFACE ${link_flags})
endforeach()

function(add_mpi_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ON_MVAPICH" "" "SOURCES;LIBRARIES")
  if(arg_ON_MVAPICH)
    list(APPEND MPIMEDIC_MPIS ${MPIMEDIC_MVAPICH})
  endif()
  foreach(mpi IN LISTS MPIMEDIC_MPIS)
    # MPIs that share headers share the compiled objects.
    set(objects ${name}.${MPIMEDIC_HEADERS_OF_${mpi}}.objects)
    if(NOT TARGET ${objects})
      add_library(${objects} OBJECT ${arg_SOURCES})
      target_link_libraries(${objects} PRIVATE mpi::${mpi} ${arg_LIBRARIES})
    endif()
    add_executable(${name}.${mpi} $<TARGET_OBJECTS:${objects}>)
    target_link_libraries(${name}.${mpi} PRIVATE ${arg_LIBRARIES} mpi::${mpi})
    set_target_properties(${name}.${mpi} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mpi/${mpi})
  endforeach()
endfunction()

function(add_mpi_test name mpi)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMMAND")
  set(labels mpi ${mpi})
  if(mpi STREQUAL "mvapich")
    list(APPEND labels full)
    list(PREPEND arg_COMMAND ${PROJECT_SOURCE_DIR}/tests/without-survivors)
  endif()
  # A profile from the developer's own `mpimedic check` would change what the guard stages.
  add_test(NAME ${mpi}.${name}
           COMMAND env MPIMEDIC_PROFILES=${PROJECT_BINARY_DIR}/no-profiles ${PROJECT_SOURCE_DIR}/tests/with-own-shm
                   ${MPIMEDIC_MPIS_SCRIPT} with ${mpi} ${arg_COMMAND})
  # Ranks spin while they wait, so two jobs at once are slower than one after the other.
  set_tests_properties(${mpi}.${name} PROPERTIES LABELS "${labels}" PROCESSORS 3 TIMEOUT 600)
endfunction()

# label_mpi_tests(LABEL MPIS NAME...): not every test exists on every MPI.
function(label_mpi_tests label mpis)
  foreach(mpi IN LISTS mpis)
    foreach(name IN LISTS ARGN)
      if(TEST ${mpi}.${name})
        set_property(TEST ${mpi}.${name} APPEND PROPERTY LABELS ${label})
      endif()
    endforeach()
  endforeach()
endfunction()

function(thin_out_in_ci)
  set(others ${MPIMEDIC_MPIS})
  list(REMOVE_ITEM others ompi4 mpich4)
  label_mpi_tests(full "${others}" ${ARGN})
endfunction()

function(only_on_one_mpi_in_ci)
  thin_out_in_ci(${ARGN})
  label_mpi_tests(full ompi4 ${ARGN})
endfunction()

function(run_last)
  label_mpi_tests(last "${MPIMEDIC_MPIS};${MPIMEDIC_MVAPICH}" ${ARGN})
endfunction()
