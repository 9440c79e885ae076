add_subdirectory(guard)
add_subdirectory(launch)
