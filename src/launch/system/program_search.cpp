#include "launch/system/program_search.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "launch/system/failure.hpp"
#include "launch/system/text.hpp"

namespace mpimedic::launch {
namespace {

bool is_executable_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name, const ProgramSearch& search) {
  if (contains(name, "/")) {
    if (is_executable_file(name)) return name;
    // Open MPI 5 puts its --path before these too.
    std::string file = fmt::format("{}/{}", search.before_path, name);
    return !search.before_path.empty() && is_executable_file(file) ? std::optional(file) : std::nullopt;
  }

  const char* path = std::getenv("PATH");
  std::string directories = path != nullptr ? path : "/bin:/usr/bin";
  if (!search.before_path.empty()) directories = search.before_path + ':' + directories;
  if (search.then_working_directory) directories += ":.";
  for (const std::string_view directory : split(directories, ":")) {
    std::string file = fmt::format("{}/{}", directory.empty() ? "." : directory, name);
    if (is_executable_file(file)) return file;
  }
  return std::nullopt;
}

std::string start_failure_text(const std::string& name, int error) {
  const char* advice = "check that it is a program for this machine, with execute permission";
  if (error == ENOENT) {
    if (find_program(name)) {
      advice = "the file is there, so its interpreter is missing: check its #! line or its loader";
    } else if (contains(name, "/")) {
      advice = "check the path";
    } else if (is_executable_file("./" + name)) {
      advice = "it is in the working directory but not on PATH, so put ./ before it";
    } else {
      advice = "it is not on PATH, so give its path";
    }
  }
  return fmt::format("cannot run '{}': {}; {}", name, std::strerror(error), advice);
}

int start_failure_status(int error) {
  return error == ENOENT ? exit_status::not_found : exit_status::not_executable;
}

int become_program(const std::string& file, const Command& command) {
  const int error = execute(file, command);
  write_all(STDERR_FILENO, own_line(start_failure_text(command.front(), error)));
  return start_failure_status(error);
}

}  // namespace mpimedic::launch
