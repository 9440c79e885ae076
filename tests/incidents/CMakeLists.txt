# Five failures that users have reported in public, from end to end. Each first fails without mpimedic.
include(../support/ScratchTests.cmake)
ask_mpis(mpi_root root)

add_mpi_program(solver SOURCES solver.c LIBRARIES program_support)
set_source_files_properties(solver.c PROPERTIES COMPILE_OPTIONS -g)
add_library(cuda_hooks MODULE cuda_hooks.c)
target_compile_definitions(cuda_hooks PRIVATE _GNU_SOURCE)
target_link_libraries(cuda_hooks PRIVATE ${CMAKE_DL_LIBS})

# add_plasma(MPI COMPILER FLAG...)
function(add_plasma mpi compiler)
  if(NOT mpi IN_LIST MPIMEDIC_MPIS OR NOT MPIMEDIC_GFORTRAN)
    return()
  endif()
  set(program ${PROJECT_BINARY_DIR}/mpi/${mpi}/plasma)
  add_custom_command(OUTPUT ${program} DEPENDS push.f90 VERBATIM
    COMMAND ${compiler} -g -O0 -w -fstack-arrays -fno-stack-clash-protection ${CMAKE_CURRENT_SOURCE_DIR}/push.f90 ${ARGN}
            -o ${program})
  add_custom_target(plasma.${mpi} ALL DEPENDS ${program})
endfunction()

add_plasma(mpich4 mpif90.mpich)
if(impi IN_LIST MPIMEDIC_MPIS)
  # Intel's runtime package has no headers, and has MPICH's ABI.
  ask_mpis(mpich_includes include-dirs impi)
  list(TRANSFORM mpich_includes PREPEND -I)
  add_plasma(impi "${MPIMEDIC_GFORTRAN}" ${mpich_includes} ${mpi_root}/impi/lib/libmpifort.so
             ${mpi_root}/impi/lib/libmpi.so)
endif()

set(julia ${mpi_root}/julia/bin/julia)
add_scratch_test(incident.1-oceananigans oceananigans_test.py Oceananigans Surroundings MPIS mpich4
                 NEEDS /usr/bin/mpiexec.openmpi)
add_scratch_test(incident.1-oceananigans.julia oceananigans_test.py InJulia FULL MPIS mpich4
                 NEEDS ${julia} ENV JULIA=${julia})
add_scratch_test(incident.2-tpetra tpetra_test.py MPIS mpich4)
add_scratch_test(incident.3-nekrs nekrs_test.py Job MPIS mpich4)
add_scratch_test(incident.3-nekrs.check nekrs_test.py Check FULL MPIS mpich4 ompi5)
add_scratch_test(incident.4-fortran-in-docker fortran_in_docker_test.py MPIS impi NEEDS ${MPIMEDIC_GFORTRAN})
add_scratch_test(incident.5-warpx warpx_test.py Writes HostBuffers MPIS mpich4)
add_scratch_test(incident.5-warpx warpx_test.py Writes MPIS ompi4)
add_scratch_test(incident.5-warpx.host warpx_test.py HostBuffers FULL MPIS ompi4 ompi5 mpich5 impi)
add_scratch_test(incident.5-warpx.gpu warpx_test.py GpuBuffers FullDisk FULL MPIS mpich4 ompi4)
add_scratch_test(incident.5-warpx.components warpx_test.py Components FULL MPIS ompi4 ompi5)
