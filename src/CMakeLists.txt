# Inside the user's process: glibc only.
add_subdirectory(abi)
add_subdirectory(device)
add_subdirectory(guard)
add_subdirectory(probe)

# The mpimedic command.
add_subdirectory(diagnose)
add_subdirectory(launch)
add_subdirectory(check)
add_subdirectory(inspect)
add_subdirectory(suite)
add_subdirectory(cli)

compile_as_one(device guard_core findings diagnose_rules diagnose_log diagnose launch inspect mpimedic)
