# What `cmake --install` and CPack lay out. The programs find each other by these paths, so they are the same on
# every distribution. The simulator is left out on purpose: an application might load it for the real driver.
install(TARGETS mpimedic RUNTIME DESTINATION bin)
install(TARGETS guard scout suite_hook LIBRARY DESTINATION lib)
install(TARGETS probe RUNTIME DESTINATION libexec)
install(DIRECTORY DESTINATION etc/mpimedic/rules.d)
install(DIRECTORY DESTINATION etc/mpimedic/profiles)
install(FILES modulefile DESTINATION share/modulefiles/mpimedic RENAME ${PROJECT_VERSION})

# A rank starts the command without the modules that were loaded for the build.
set_target_properties(mpimedic PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(MPIMEDIC_PORTABLE_KIT)
  add_subdirectory(portable)
endif()
