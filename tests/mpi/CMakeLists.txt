add_subdirectory(support)
add_subdirectory(behaviour)
add_subdirectory(differential)
add_subdirectory(rma_io)
