find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
# Its CMake target has another name in each release.
find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

add_library(findings STATIC
  finding_text.cpp
  frame.cpp
  markdown.cpp
  printable.cpp
  rank_set.cpp
  report.cpp
  report_reader.cpp
  report_text.cpp
  stacks.cpp
  user_names.cpp
  wording.cpp)
target_link_libraries(findings PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(findings SYSTEM PRIVATE ${UTF8CPP_INCLUDE_DIR})
add_subdirectory(rules)
add_subdirectory(stack)
add_subdirectory(log)

add_library(diagnose STATIC
  crash/crash_facts.cpp
  crash/crash_finding.cpp
  crash/dying_process.cpp
  crash/examine.cpp
  crash/stack_overflow.cpp
  crash/verdict.cpp
  job/ending.cpp
  job/first_failure.cpp
  job/giving_up.cpp
  hang/hang_finding.cpp
  hang/inspection.cpp
  hang/matching.cpp
  hang/position_text.cpp
  hang/suspects.cpp
  hang/wait_graph.cpp
  job/job_diagnosis.cpp
  job/job_findings.cpp
  job/job_summary.cpp
  job/live_clues.cpp
  job/mpi_error.cpp
  job/stated_reason.cpp
  usage/advice.cpp
  usage/totals.cpp)
target_link_libraries(diagnose PUBLIC diagnose_log PRIVATE fmt::fmt)
