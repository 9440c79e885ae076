find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)

add_executable(mpimedic
  arguments.cpp
  command_line.cpp
  explain_arguments.cpp
  explain_command.cpp
  explain_input.cpp
  explain_progress.cpp
  main.cpp)
target_compile_definitions(mpimedic PRIVATE MPIMEDIC_VERSION="${PROJECT_VERSION}")
target_link_libraries(mpimedic PRIVATE launch CLI11::CLI11 fmt::fmt ZLIB::ZLIB)
set_target_properties(mpimedic PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# CLI11 is slow to optimise, and parses a dozen words.
set_source_files_properties(arguments.cpp command_line.cpp PROPERTIES COMPILE_OPTIONS "-O0;-g1")
