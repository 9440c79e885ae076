# CPack reads this once for each kind of package.
if(CPACK_GENERATOR STREQUAL DEB)
  # Below /usr, the site's folders would be in /usr/etc.
  set(CPACK_PACKAGING_INSTALL_PREFIX /opt/mpimedic)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/LinkIntoUsr.cmake)
endif()
