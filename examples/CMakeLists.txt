add_mpi_program(heat SOURCES heat.cpp LIBRARIES ${CMAKE_DL_LIBS})

set(test_heat ${CMAKE_CURRENT_SOURCE_DIR}/test-heat)
foreach(mpi IN LISTS MPIMEDIC_MPIS)
  add_mpi_test(heat.managed.2 ${mpi} COMMAND ${test_heat} managed ${PROJECT_BINARY_DIR} 2)
  foreach(ranks 2 3)
    add_mpi_test(heat.crashes.${ranks} ${mpi} COMMAND ${test_heat} crashes ${PROJECT_BINARY_DIR} ${ranks})
  endforeach()
  # Only at four ranks do both the rows and the columns go to another rank.
  foreach(ranks 2 3 4)
    add_mpi_test(heat.guarded.${ranks} ${mpi} COMMAND ${test_heat} guarded ${PROJECT_BINARY_DIR} ${ranks})
  endforeach()
endforeach()

# The simulator accepting the kernel does not show that NVIDIA's compiler would.
find_program(MPIMEDIC_PTXAS ptxas HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(MPIMEDIC_PTXAS)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS heat_kernel.hpp)
  file(READ heat_kernel.hpp kernel_header)
  string(REGEX REPLACE ".*R\"ptx\\((.*)\\)ptx\".*" "\\1" kernel "${kernel_header}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/heat.ptx "${kernel}")
  add_test(NAME heat.ptxas COMMAND ${MPIMEDIC_PTXAS} --warning-as-error -arch=sm_80 heat.ptx -o heat.cubin)
endif()
