# The table is built at compile time, in more steps than Clang allows by default.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fconstexpr-steps=100000000>)

# For the tests of the table alone.
add_library(call_table STATIC EXCLUDE_FROM_ALL table/table.cpp)

# All of the guard but its exported names, so that unit tests can link it. It is compiled as one, which lets
# the compiler see into the table.
add_library(guard_core STATIC
  collective/deposits.cpp
  collective/meeting.cpp
  collective/part.cpp
  collective/reductions.cpp
  collective/round.cpp
  collective/shared_range.cpp
  collective/team.cpp
  collective/work.cpp
  crash/dispositions.cpp
  crash/handler.cpp
  crash/incident.cpp
  crash/post_mortem.cpp
  crash/stack_switch.cpp
  crash/threads.cpp
  datatype/contents.cpp
  datatype/flatten.cpp
  datatype/layout.cpp
  datatype/packed_types.cpp
  datatype/plan.cpp
  datatype/signature.cpp
  direct/board.cpp
  direct/job_name.cpp
  direct/node.cpp
  direct/offer.cpp
  direct/peer_memory.cpp
  direct/pipeline.cpp
  direct/socket.cpp
  direct/spare_buffers.cpp
  direct/stream.cpp
  direct/window_board.cpp
  exports/intercept.cpp
  exports/large_counts.cpp
  exports/missing_calls.cpp
  fatal/arguments.cpp
  fatal/last_output.cpp
  fatal/leaving.cpp
  fatal/memory_limit.cpp
  fatal/mpi_error.cpp
  ledger/call_record.cpp
  ledger/ledger.cpp
  ledger/objects.cpp
  ledger/thread_calls.cpp
  process/activity.cpp
  process/call_site.cpp
  process/failure.cpp
  process/keeper.cpp
  process/launch_key.cpp
  process/output.cpp
  process/own_command.cpp
  process/serving_thread.cpp
  process/settings.cpp
  requests/early_delivery.cpp
  requests/freed_requests.cpp
  requests/operation.cpp
  route/direct.cpp
  route/proofs.cpp
  route/route.cpp
  route/staged.cpp
  serve/completion.cpp
  serve/data_calls.cpp
  serve/dispatch.cpp
  serve/lifecycle.cpp
  serve/request_calls.cpp
  serve/spawn_calls.cpp
  serve/start_calls.cpp
  serve/window_calls.cpp
  staging/host_pool.cpp
  staging/operand.cpp
  staging/slab.cpp
  staging/staged_buffer.cpp
  staging/transfer.cpp
  staging/wire_type.cpp
  staging/written_bytes.cpp
  start/application_switches.cpp
  start/checks.cpp
  start/child_environment.cpp
  start/gpu_switches.cpp
  start/launcher.cpp
  start/other_nodes.cpp
  start/program_file.cpp
  start/setup_key.cpp
  start/shared_memory.cpp
  start/shell_command.cpp
  start/start.cpp
  start/system.cpp
  start/thread_stack.cpp
  table/table.cpp
  usage/cpu_meter.cpp
  usage/network.cpp
  usage/no_room.cpp
  usage/usage.cpp
  verify/buffers.cpp
  verify/collectives.cpp
  verify/contents.cpp
  verify/verify.cpp
  watch/effort.cpp
  watch/node_progress.cpp
  watch/pending.cpp
  watch/position.cpp
  watch/program_site.cpp
  watch/watchdog.cpp
  windows/region.cpp
  windows/shadow.cpp
  windows/targets.cpp
  windows/waiting_origins.cpp
  windows/window.cpp
  windows/window_server.cpp
)
target_link_libraries(guard_core PUBLIC abi device)

add_library(guard SHARED
  exports/exec_names.cpp
  exports/export_list.cpp
  exports/exports.cpp
  exports/libc_imports.cpp
  exports/libc_names.cpp
  exports/redirect.cpp
  exports/visibility.cpp
)
target_link_libraries(guard PRIVATE guard_core)

# A guest in other people's processes: its C++ runtime is linked in, and only the names in exports.map are
# visible. All are bound at load, since a signal handler must not enter the loader.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports/exports.map)
target_link_options(guard PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${exports},--no-undefined,--gc-sections,--as-needed,-z,nodelete,-z,now)
set_target_properties(guard PROPERTIES
  OUTPUT_NAME mpimedic LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
set_target_properties(abi device call_table guard_core guard PROPERTIES CXX_VISIBILITY_PRESET hidden)

# TSan calls the next sigaction and pthread_create before instrumented code can run.
if(MPIMEDIC_SANITIZE MATCHES thread)
  set_source_files_properties(exports/libc_names.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
