find_package(fmt REQUIRED)
find_path(SODIUM_INCLUDE_DIR sodium.h REQUIRED)
find_library(SODIUM_LIBRARY sodium REQUIRED)

add_library(launch STATIC
  exec.cpp
  run.cpp
  line/grammar.cpp
  line/installation.cpp
  line/job_file.cpp
  line/job_plan.cpp
  line/launch_line.cpp
  line/launcher_help.cpp
  line/launcher_identity.cpp
  line/line_label.cpp
  line/mpi_grammars.cpp
  line/one_node.cpp
  line/options.cpp
  line/site_grammars.cpp
  line/spectrum.cpp
  link/collector.cpp
  link/contact.cpp
  link/datagram.cpp
  link/streams.cpp
  link/uplink.cpp
  process/descendants.cpp
  process/destination.cpp
  process/fallback.cpp
  process/job_process.cpp
  process/job_records.cpp
  process/rank_record.cpp
  process/record_filter.cpp
  process/relay.cpp
  process/signal_witness.cpp
  rank/allowance.cpp
  rank/answers.cpp
  rank/container.cpp
  rank/forwarder.cpp
  rank/keeper.cpp
  rank/oom_watch.cpp
  rank/post_mortem.cpp
  rank/rank_output.cpp
  rank/stack_fix.cpp
  scheduler/slurm_job.cpp
  scheduler/slurm_verdict.cpp
  system/cgroup.cpp
  system/memory_cgroup.cpp
  system/posix.cpp
  system/preload.cpp
  system/process_tree.cpp
  system/program_output.cpp
  system/program_search.cpp
  system/report_file.cpp
  system/shell_quote.cpp
  system/temporary_file.cpp
  system/waiter.cpp
  system/warden.cpp
  watch/adviser.cpp
  watch/closing_lines.cpp
  watch/conclusion.cpp
  watch/death_fold.cpp
  watch/fold.cpp
  watch/hang_killer.cpp
  watch/hang_watch.cpp
  watch/heartbeats.cpp
  watch/job_watch.cpp
  watch/job_usage.cpp
  watch/last_words_fold.cpp
  watch/launches.cpp
  watch/logged_positions.cpp
  watch/position_fold.cpp
  watch/site_lookup.cpp
  watch/stack_records.cpp
  watch/surroundings.cpp
  watch/usage_fold.cpp
  watch/verify_fold.cpp)
target_include_directories(launch SYSTEM PRIVATE ${SODIUM_INCLUDE_DIR})
target_link_libraries(launch PUBLIC diagnose PRIVATE fmt::fmt ${SODIUM_LIBRARY})
