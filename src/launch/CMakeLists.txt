find_package(fmt REQUIRED)

add_library(launch STATIC
  adviser.cpp
  death_fold.cpp
  exec.cpp
  fold.cpp
  grammar.cpp
  grammars.cpp
  hang_watch.cpp
  job_plan.cpp
  job_process.cpp
  job_watch.cpp
  keeper.cpp
  launch_line.cpp
  launcher_identity.cpp
  line_label.cpp
  logged_positions.cpp
  memory_cgroup.cpp
  oom_watch.cpp
  options.cpp
  position_fold.cpp
  posix.cpp
  post_mortem.cpp
  preload.cpp
  program_search.cpp
  rank_output.cpp
  rank_record.cpp
  record_filter.cpp
  relay.cpp
  report_file.cpp
  run.cpp
  signal_witness.cpp
  site_lookup.cpp
  stack_fix.cpp)
target_link_libraries(launch PUBLIC diagnose PRIVATE fmt::fmt)
