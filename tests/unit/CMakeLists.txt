add_subdirectory(explain)
add_subdirectory(guard)
add_subdirectory(launch)
add_subdirectory(suite)
