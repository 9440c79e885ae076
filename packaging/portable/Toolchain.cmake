# Builds for glibc 2.28, with the compiler and the libraries that `scripts/install-extras package` has put into
# MPIMEDIC_PORTABLE_KIT, and with none of this machine's.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES MPIMEDIC_PORTABLE_KIT)

file(GLOB CMAKE_C_COMPILER ${MPIMEDIC_PORTABLE_KIT}/bin/*-conda-linux-gnu-gcc)
file(GLOB CMAKE_CXX_COMPILER ${MPIMEDIC_PORTABLE_KIT}/bin/*-conda-linux-gnu-g++)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "There is no compiler in ${MPIMEDIC_PORTABLE_KIT}; `scripts/install-extras package` installs it")
endif()

set(CMAKE_PREFIX_PATH ${MPIMEDIC_PORTABLE_KIT})
set(CMAKE_FIND_ROOT_PATH ${MPIMEDIC_PORTABLE_KIT})
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
