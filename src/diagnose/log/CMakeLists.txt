add_library(diagnose_log STATIC
  analysis.cpp
  common_prefix.cpp
  conditions.cpp
  crash.cpp
  crash_collector.cpp
  facts.cpp
  first_error.cpp
  frame_line.cpp
  json_text.cpp
  line_buffer.cpp
  matcher.cpp
  prefix.cpp
  ranks.cpp
  script_text.cpp
  signal_line.cpp
  weigh.cpp)
target_link_libraries(diagnose_log PUBLIC diagnose_stack findings PRIVATE nlohmann_json::nlohmann_json)
# Position-independent code would otherwise keep the calls that each line makes from being inlined.
target_compile_options(diagnose_log PRIVATE -fno-semantic-interposition)
