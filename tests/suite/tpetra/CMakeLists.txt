# A user's project on Debian's Tpetra, which still has the switch's old name.
cmake_minimum_required(VERSION 3.22)
project(tpetra_user CXX)
enable_testing()
find_package(MPI REQUIRED)

add_executable(reads_switch reads_switch.cpp)
target_include_directories(reads_switch SYSTEM PRIVATE /usr/include/trilinos)
target_link_libraries(reads_switch PRIVATE trilinos_tpetra MPI::MPI_CXX)

add_test(NAME alone COMMAND reads_switch)
add_test(NAME launched COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:reads_switch>)
add_test(NAME scripted COMMAND sh -c "\"$@\"; exit $?" sh ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:reads_switch>)
