add_library(diagnose_log STATIC
  analysis.cpp
  conditions.cpp
  crash.cpp
  crash_collector.cpp
  facts.cpp
  frame_line.cpp
  line_buffer.cpp
  matcher.cpp
  message_text.cpp
  prefilter.cpp
  prefix.cpp
  ranks.cpp
  signal_line.cpp
  weigh.cpp)
target_link_libraries(diagnose_log PUBLIC diagnose_stack findings)
# Position-independent code would otherwise keep the calls that each line makes from being inlined.
target_compile_options(diagnose_log PRIVATE -fno-semantic-interposition)
