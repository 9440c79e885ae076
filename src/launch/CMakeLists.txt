find_package(fmt REQUIRED)

add_library(launch STATIC
  exec.cpp
  fold.cpp
  grammar.cpp
  grammars.cpp
  job_plan.cpp
  job_process.cpp
  keeper.cpp
  launch_line.cpp
  launcher_identity.cpp
  line_label.cpp
  memory_cgroup.cpp
  oom_watch.cpp
  options.cpp
  posix.cpp
  preload.cpp
  program_search.cpp
  rank_output.cpp
  rank_record.cpp
  record_filter.cpp
  relay.cpp
  report_file.cpp
  run.cpp
  signal_witness.cpp
  stack_fix.cpp)
target_link_libraries(launch PUBLIC diagnose PRIVATE fmt::fmt)
