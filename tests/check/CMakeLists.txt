# `mpimedic check` on the real MPIs.
add_mpi_program(worker ON_MVAPICH SOURCES worker.c LIBRARIES program_support)
add_mpi_program(one_call SOURCES one_call.c LIBRARIES program_support)
# The guard goes before a preloaded library with such a name, as it does before an MPI.
add_library(mpi_stand_in MODULE stand_in.c)
add_executable(refuse refuse.c)
add_executable(built_in_mpi built_in_mpi.c)
target_compile_definitions(mpi_stand_in PRIVATE _GNU_SOURCE)
target_link_libraries(mpi_stand_in PRIVATE ${CMAKE_DL_LIBS})

find_program(MPIMEDIC_PYTHON python3 REQUIRED)

# add_check_test(FILE CLASS [CI mpis...] [FULL mpis...] [ENV A=B ...]): a class of FILE_test.py, on these MPIs.
function(add_check_test file class)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "CI;FULL;ENV")
  set(command COMMAND ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${file}_test.py -v ${class} ENV ${arg_ENV})
  add_program_test(check.${class} MPIS ${arg_CI} ${command})
  add_program_test(check.${class} FULL MPIS ${arg_FULL} ${command})
endfunction()

add_check_test(table Healthy CI ompi4 ompi5 mpich4 mpich5 mpich5-abi impi FULL mvapich)
add_check_test(table OwnMpi CI mpich4 FULL ompi4 ompi5 mpich5 impi mvapich)
add_check_test(table NoGpuSupport CI mpich4 FULL ompi4 ompi5 mpich5 mpich5-abi impi mvapich)
add_check_test(table Faults FULL mpich4 ompi5)
add_check_test(table Terminal FULL mpich4)
add_check_test(table Interrupt CI ompi4 mpich4 FULL ompi5 mpich5 impi)

add_check_test(identity Scripts FULL mpich4 ompi4 ompi5 mpich5 impi)
add_check_test(identity Strangers CI mpich4 FULL ompi4 ompi5 mpich5 impi)
add_check_test(identity Refusals CI mpich4 FULL ompi5)

add_check_test(surroundings Limits CI ompi4 FULL mpich5)
add_check_test(surroundings SharedMemory CI mpich4 FULL ompi4 ompi5 mpich5 impi)
add_check_test(surroundings SessionDirectory CI ompi5 FULL ompi4)
add_check_test(surroundings BadSetting CI mpich4 FULL ompi4)
add_check_test(surroundings CrossMemoryAttach CI mpich4 FULL ompi4 ompi5 mpich5 impi mvapich)
add_check_test(surroundings NoLocks FULL mpich4 mpich5)
add_check_test(surroundings TwoNodes FULL ompi4 mpich4)

add_check_test(profile Profile CI mpich4 FULL ompi4 ompi5 mpich5 mpich5-abi impi)
add_check_test(profile Routes CI mpich4)
add_check_test(profile ParameterFile FULL ompi4)
add_check_test(profile Switches FULL mpich4)
add_check_test(profile Spectrum FULL mpich4)
add_check_test(profile Compare FULL mpich4)

add_check_test(proof FaultyMpi CI mpich4)
add_check_test(proof SoundMpi FULL mpich4)
add_check_test(effort GpuAwareMpi FULL mpich4)

add_check_test(vendor Choice FULL mpich4 ompi5)
add_check_test(vendor ReadableMemory FULL mpich4 ompi4 ompi5 mpich5 impi)
add_check_test(vendor RocmSwitch CI mpich4)
add_check_test(vendor PlainMpi FULL ompi4 ompi5 mpich4 mpich5 impi)

ask_mpis(mpi_root root)
set(interpreter COMMAND ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/identity_test.py -v Interpreter)
add_program_test(check.Python MPIS ompi4 NEEDS /usr/lib/python3/dist-packages/mpi4py ${interpreter}
                 ENV INTERPRETER=/usr/bin/python3 "PROGRAM=-m mpi4py.bench helloworld")
add_program_test(check.Julia FULL MPIS ompi5 mpich4 NEEDS ${mpi_root}/julia/bin/julia ${interpreter}
                 ENV INTERPRETER=${mpi_root}/julia/bin/julia PROGRAM=${CMAKE_CURRENT_SOURCE_DIR}/start.jl)
set(python ${mpi_root}/mpi4py/mpich5/bin/python)
add_program_test(check.LargeCounts FULL MPIS mpich5 NEEDS ${python} ENV INTERPRETER=${python} MPI_ROOT=${mpi_root}/mpi4py
                 COMMAND ${MPIMEDIC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/profile_test.py -v LargeCounts)
