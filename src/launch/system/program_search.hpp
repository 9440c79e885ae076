// Finding a program's file as a shell or a launcher would.
#pragma once

#include <optional>
#include <string>

#include "launch/system/posix.hpp"

namespace mpimedic::launch {

// Where a launcher looks for a program, beside PATH.
struct ProgramSearch {
  std::string before_path;  // directories, with colons between them
  bool then_working_directory = false;
};

// A path, with a slash in it, to an executable file.
std::optional<std::string> find_program(const std::string& name, const ProgramSearch& search = {});

// Why `name` did not start, given exec's errno.
std::string start_failure_text(const std::string& name, int error);
int start_failure_status(int error);

// For a child: becomes the program, or says why not on standard error and returns the exit status.
int become_program(const std::string& file, const Command& command);

}  // namespace mpimedic::launch
