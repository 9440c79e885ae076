find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(LibArchive 3.3.3 REQUIRED)
find_package(ZLIB REQUIRED)

# The help, the man page and the completions.
add_library(manual_forms STATIC
  manual/bash_completion.cpp
  manual/help.cpp
  manual/man_page.cpp
  manual/zsh_completion.cpp
  suggestion.cpp)
compile_as_one(manual_forms)
target_compile_options(manual_forms PRIVATE -O0 -g1)
target_compile_definitions(manual_forms PUBLIC MPIMEDIC_VERSION="${PROJECT_VERSION}")
target_link_libraries(manual_forms PRIVATE check fmt::fmt)

# CLI11 is slow to optimise, and parses a dozen words.
add_library(parsers STATIC arguments.cpp command_line.cpp)
target_compile_options(parsers PRIVATE -O0 -g1)
target_link_libraries(parsers PRIVATE manual_forms launch CLI11::CLI11 fmt::fmt)

add_executable(mpimedic
  check_command.cpp
  explain_arguments.cpp
  explain_command.cpp
  explain_input.cpp
  explain_job.cpp
  explain_progress.cpp
  explain_unpack.cpp
  inspect_command.cpp
  main.cpp
  manual_command.cpp
  test_command.cpp)
# The linker keeps the first copy of each inline function, so the unoptimised ones come after the log reader's.
target_link_libraries(mpimedic PRIVATE diagnose_log diagnose_rules findings check inspect suite parsers manual_forms launch
  fmt::fmt ZLIB::ZLIB ${CMAKE_DL_LIBS})
# The library is loaded only when a log needs it.
target_include_directories(mpimedic SYSTEM PRIVATE ${LibArchive_INCLUDE_DIRS})
set_target_properties(mpimedic PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
