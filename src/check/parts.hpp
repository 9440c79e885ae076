// The two programs that come with `check`. Both throw a launch::Failure if the file is not there.
#pragma once

#include <fmt/core.h>

#include <filesystem>

#include "launch/system/failure.hpp"
#include "launch/system/posix.hpp"
#include "launch/system/preload.hpp"

namespace mpimedic::check {

inline std::string installed_part(const std::string& guard, const char* below_prefix) {
  const std::string path = std::filesystem::path(guard).parent_path().parent_path() / below_prefix;
  if (access(path.c_str(), R_OK) == 0) return path;
  throw launch::Failure(
      fmt::format("cannot read '{}'; keep mpimedic's bin, lib and libexec directories together", path));
}

inline std::string probe_program() {
  return installed_part(launch::guard_library(), "libexec/mpimedic-probe");
}

// By a path that LD_PRELOAD can hold.
inline std::string scout_library() {
  return installed_part(launch::loadable_guard(), "lib/libmpimedic-scout.so");
}

}  // namespace mpimedic::check
