# The tarball and the .deb. Both hold the same tree, with every library that the command needs beyond glibc.
configure_file(Bundle.cmake.in Bundle.cmake @ONLY)
install(CODE "set(command [[$<TARGET_FILE:mpimedic>]])")
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/Bundle.cmake)

set(CPACK_GENERATOR TGZ)
find_program(MPIMEDIC_DPKG dpkg)
if(MPIMEDIC_DPKG)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME mpimedic-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The mpimedic authors")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/ForEachGenerator.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libarchive13")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Runs a program that passes GPU buffers on an MPI that cannot read GPU memory,
and explains why a job died or hung. It serves Open MPI, MPICH and their
relatives, and needs no recompiling.")
include(CPack)
